; Written by `make generate`.

[(comment) (template_comment)] @comment
(label) @label
(mnemonic) @keyword
(register) @variable.builtin
(option) @constant
(number) @number
";;" @punctuation.special
[";" "," ":"] @punctuation.delimiter
(delimiter) @punctuation.special
[(tag) (keyword)] @keyword.directive
(constant) @constant.builtin
(variable) @variable
(function) @function
(string) @string
[(operator) "|"] @operator
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
