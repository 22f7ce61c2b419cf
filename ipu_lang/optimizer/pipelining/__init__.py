"""Software pipelining of inner loops."""
