/**
 * IPU assembly with Jinja tags, for highlighting.
 *
 * A tag may stand for any part of an instruction, and a block may end inside a bundle, so tags
 * and bundles are not nested. `make generate` writes words.json from the ISA tables.
 */

const words = require("./words.json");

const INTEGER = /0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|[0-9][0-9_]*/;
const TEMPLATE_COMMENT = /\{#([^#]|#+[^#}])*#+\}/;
const OUTPUT_START = /\{\{[-+]?/;
const STATEMENT_START = /\{%[-+]?/;

const anyOf = (list) => new RegExp(list.join("|").replaceAll(".", "\\."), "i");
const bareTag = (name) => new RegExp(`\\{%[-+]?\\s*${name}\\s*[-+]?%\\}`);
const sameLine = (rule) => token.immediate(prec(1, rule));

const output = ($, start) =>
  seq(alias(start, $.delimiter), repeat($._expression), alias(/-?\}\}/, $.delimiter));

const statement = ($, start) =>
  seq(
    alias(start, $.delimiter),
    alias($.variable, $.tag),
    repeat($._expression),
    alias(/[-+]?%\}/, $.delimiter),
  );

const raw = ($, start) =>
  seq(alias(start, $.tag), repeat(/[^{\s]+|\{/), alias(bareTag("endraw"), $.tag));

module.exports = grammar({
  name: "ipu",

  extras: () => [/[\s\uFEFF]/],

  rules: {
    source_file: ($) =>
      repeat(
        choice(
          $.label,
          $.instruction,
          $._operand,
          $.comment,
          $.template_comment,
          $.statement,
          $.raw,
          ";;",
          ";",
          ":",
        ),
      ),

    instruction: ($) => prec.right(seq($.mnemonic, repeat($._operand))),
    _operand: ($) => choice($.register, $.option, $.number, $.identifier, $.output, "+", "-"),

    // Of two tokens that match the same text, the earlier one wins.
    label: () => /\w[\w.]*[ \t]*:/,
    mnemonic: () => anyOf(words.mnemonics),
    register: () => anyOf(words.registers),
    option: () => anyOf(words.options),
    number: () => token(seq(optional(/[+-]/), INTEGER)),
    identifier: () => /[\w.]+/,

    // Jinja runs first, so its tags are live in an assembly comment.
    comment: ($) =>
      prec.right(
        seq(
          choice("#", "//"),
          repeat(
            choice(
              sameLine(/[^{\r\n]+|\{/),
              alias(sameLine(TEMPLATE_COMMENT), $.template_comment),
              alias($._output_in_comment, $.output),
              alias($._statement_in_comment, $.statement),
              alias($._raw_in_comment, $.raw),
            ),
          ),
        ),
      ),
    _output_in_comment: ($) => output($, sameLine(OUTPUT_START)),
    _statement_in_comment: ($) => statement($, sameLine(STATEMENT_START)),
    _raw_in_comment: ($) => raw($, sameLine(bareTag("raw"))),

    template_comment: () => token(TEMPLATE_COMMENT),
    output: ($) => output($, OUTPUT_START),
    statement: ($) => statement($, STATEMENT_START),
    raw: ($) => raw($, bareTag("raw")),

    _expression: ($) =>
      choice(
        $.keyword,
        $.constant,
        $.variable,
        $.string,
        alias($._template_number, $.number),
        $.call,
        $.filter,
        $.operator,
        $._brackets,
        ",",
        ":",
        ".",
      ),
    _brackets: ($) =>
      choice($._parentheses, seq("[", repeat($._expression), "]"), seq("{", repeat($._expression), "}")),
    _parentheses: ($) => seq("(", repeat($._expression), ")"),
    call: ($) => prec(1, seq(alias($.variable, $.function), $._parentheses)),
    filter: ($) => seq("|", alias($.variable, $.function)),

    keyword: () => /and|or|not|in|is|if|else|import|as|with|without|context|recursive/,
    constant: () => /[Tt]rue|[Ff]alse|[Nn]one/,
    variable: () => /[_\p{XID_Start}]\p{XID_Continue}*/u,
    string: () => /"([^"\\]|\\[\s\S])*"|'([^'\\]|\\[\s\S])*'/,
    _template_number: () => token(seq(INTEGER, optional(/\.[0-9_]+/), optional(/[eE][+-]?[0-9]+/))),
    operator: () => /[-+*\/%~<>=]|\*\*|\/\/|[<>=!]=/,
  },
});
