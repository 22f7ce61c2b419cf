"""A launch shows the warnings about its data."""


def test_text_that_is_loaded_as_bytes(dap, saved):
    load = [{"file": str(saved("1 2 3\n", "x.dat")), "address": 0}]
    dap.launch(program=saved("BKPT;;", "k.asm"), load=load)
    assert "x.dat: it is text" in dap.output()
