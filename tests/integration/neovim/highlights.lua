-- Opens a file, and prints as JSON the innermost Tree-sitter capture of each highlighted text.
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
assert(vim.treesitter.highlighter.active[vim.api.nvim_get_current_buf()], "no highlighter")

local root = vim.treesitter.get_parser(0):parse()[1]:root()
local query = vim.treesitter.query.get("ipu", "highlights")
local captures = {}
for id, node in query:iter_captures(root, 0) do
  captures[vim.treesitter.get_node_text(node, 0)] = query.captures[id]
end
io.stdout:write(vim.json.encode(captures))
