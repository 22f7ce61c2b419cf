-- Opens a file as a user would, and prints as JSON what the editor then shows.
vim.cmd.edit(vim.fn.fnameescape(arg[1]))

local function wait_for(what, condition)
  assert(vim.wait(90000, condition, 20), "no " .. what)
end

wait_for("diagnostics", function() return #vim.diagnostic.get(0) > 0 end)
local underlined = vim.tbl_map(function(d)
  return vim.api.nvim_buf_get_text(0, d.lnum, d.col, d.end_lnum, d.end_col, {})[1]
end, vim.diagnostic.get(0))

wait_for("inlay hints", function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) > 0 end)

vim.fn.search("top;;")
vim.lsp.buf.definition()
wait_for("jump to the label", function() return vim.api.nvim_get_current_line():find("top:") ~= nil end)
local line = vim.api.nvim_get_current_line()

io.stdout:write(vim.json.encode({ underlined = underlined, at_cursor = line:sub(vim.fn.col(".")) }))
