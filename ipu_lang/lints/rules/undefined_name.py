"""An undefined template name. Rendering finds it, so there is no check here."""

from ipu_lang.lints.rule import Rule

RULE = Rule(
    "undefined-name",
    "warning",
    what="A template uses a name that is not defined.",
    why="""
        Jinja prints nothing for it and takes it as false, so text vanishes silently: with a
        misspelt `n`, `lr1{{ n }}` is `lr1`. In 2026.10 this is a `template` error.
        Before 2026.10, a name that is only printed into a comment is not reported, and nor is a
        test for something optional: a macro's argument, `caller`, `loop.previtem`, or a key.
    """,
    example="""
        {% set index = 2 %}
        INC lr1{{ indx }} 1; BKPT;;
    """,
    remedy="""
        Correct the name, or give it a value with `-D` or under `define` in `ipu.toml`. For a name
        that is optional, test `is defined` or use the `default` filter.
    """,
    corrected="""
        {% set index = 2 %}
        INC lr1{{ index }} 1; BKPT;;
    """,
)
