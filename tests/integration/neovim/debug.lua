-- Runs the terminal debugger to line 2 of a file, and prints as JSON the lines of its window.
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
vim.cmd("split | terminal ipu debug %:S")

local function screen()
  return vim.api.nvim_buf_get_lines(0, 0, -1, false)
end

local function wait_for_prompt(number)
  local function has_prompted()
    return select(2, table.concat(screen(), "\n"):gsub("debug >>>", "")) >= number
  end
  assert(vim.wait(90000, has_prompted, 20), table.concat(screen(), "\n"))
end

wait_for_prompt(1)
for number, command in ipairs({ "break 2", "continue", "print lr1" }) do
  vim.fn.chansend(vim.bo.channel, command .. "\r")
  wait_for_prompt(number + 1)
end
io.stdout:write(vim.json.encode(vim.tbl_map(vim.trim, screen())))
