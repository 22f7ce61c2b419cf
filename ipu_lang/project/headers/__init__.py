"""The `ipu:params` and `ipu:vertex` headers, which declare a template's inputs."""
