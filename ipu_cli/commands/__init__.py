"""One module per subcommand of `ipu`."""
