"""The execution engines. They know the operations of the value graph, and no instruction."""
