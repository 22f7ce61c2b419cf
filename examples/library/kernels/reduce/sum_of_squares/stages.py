"""The two programs of the kernel, and the tensors that each walks."""


def run(ctx):
    ctx.run_stage("square.asm", abi={"x": "CR2", "squares": "CR3", "rows": "CR4", "form": "CR5"})
    ctx.run_stage("sum.asm", abi={"squares": "CR2", "y": "CR3", "rows": "CR4", "form": "CR5"})


def tables(plan):
    return {"stage1": {"x": {}, "squares": {}}, "stage2": {"squares": {}, "y": {}}}
