from ipu_emu.core.text_table import aligned


def test_columns_align_by_terminal_width():
    rows = [("line", "cycles", ""), ("行列.asm", "7", "#"), ("e\u0301.asm", "1,000", "")]
    assert aligned(rows, "<><") == [
        "line      cycles",
        "行列.asm       7  #",
        "e\u0301.asm      1,000",
    ]
