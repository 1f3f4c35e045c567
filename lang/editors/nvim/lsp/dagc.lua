return {
  cmd = { "dagc", "lsp" },
  filetypes = { "dag" },
  -- Rename and references search this folder.
  root_dir = function(buffer, use)
    use(vim.fs.root(buffer, { ".git", ".dagc" }) or vim.fs.dirname(vim.api.nvim_buf_get_name(buffer)))
  end,
}
