// SYNTAX TEST "source.ipu"

  top: INC lr10 0x1F; mult.rc.vs lr0 0 lr1 cr15;;
//^^^ entity.name.function.label.ipu
//     ^^^ keyword.other.mnemonic.ipu
//         ^^^^ support.type.register.ipu
//              ^^^^ constant.numeric.ipu
//                    ^^^^^^^^^^ keyword.other.mnemonic.ipu
//                                             ^^ keyword.control.bundle.ipu

  b: B add_one; ACTIVATE.QUANTIZE relu6 cr3.H, lr16;;
//^ entity.name.function.label.ipu
//   ^ keyword.other.mnemonic.ipu
//     ^^^^^^^ - keyword.other.mnemonic.ipu
//                                ^^^^^ variable.other.enummember.ipu
//                                      ^^^^^ support.type.register.ipu
//                                           ^ invalid.illegal.comma.ipu
//                                             ^^^^ - support.type.register.ipu

  HALT;; # INC, but {{ live | upper }} {# dead {{ x }} #}
//^^^^ keyword.other.mnemonic.ipu
//         ^^^^ comment.line.ipu - keyword.other.mnemonic.ipu invalid.illegal.comma.ipu
//                     ^^^^ variable.other.ipu
//                            ^^^^^ entity.name.function.ipu
//                                             ^^^^^^^ comment.block.jinja.ipu - meta.template.expression.ipu

  {%- set a = {"k": {"#": "%}"}} -%} INC
//    ^^^ keyword.control.jinja.ipu
//                        ^^^^ string.quoted.ipu
//                               ^^^ punctuation.definition.tag.ipu
//                                   ^^^ keyword.other.mnemonic.ipu

  {% raw %} {{ INC {% endraw %} {{ n // 2 }}
//             ^^^ keyword.other.mnemonic.ipu - meta.template.expression.ipu
//                                   ^^ keyword.operator.ipu - comment.line.ipu

  INC {{ half 1;; DEC
//                ^^^ keyword.other.mnemonic.ipu - meta.template.expression.ipu
