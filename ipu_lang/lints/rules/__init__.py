"""One module per lint, with its check and its documentation."""
