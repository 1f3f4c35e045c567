base: &base {retries: 1}
dev:
  - {<<: *base, name: users, since: 2026-01-01}
  - {name: orders, account: 007}
prod: []
