"""The graph's intermediate representation: tensors, views and recorded steps."""
