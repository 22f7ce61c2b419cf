"""The terminal debugger, for `ipu debug` and `debug_prompt`.

`prompt.Prompt` reads a line and hands it to a `Command` of the `catalogue`. The commands are in
`moving`, `breaking`, `looking`, `registers` and `saving`, and all that they share is a `Session`.
"""
