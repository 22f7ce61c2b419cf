"""A launch shows the warnings about its data."""


def test_text_loaded_as_bytes_gets_a_warning(dap, saved):
    load = [{"file": str(saved("1 2 3\n", "x.dat")), "address": 0}]
    dap.launch(program=saved("BKPT;;", "k.asm"), load=load)
    assert "x.dat: it is text" in dap.output()
