"""The commands of the terminal debugger."""
