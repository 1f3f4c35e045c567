vim.filetype.add({ extension = { dag = "dag" } })
vim.lsp.enable("dagc")
