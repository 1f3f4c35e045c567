teams:
  finance:
    directories: [finance]
    tags: [accounting]
    connections: [finance_*]
    variables: [finance_*]
    secrets: [finance_*]
    pools: [finance_*]
    users: {fiona: admin}
  sales:
    directories: [sales/]
    connections: [sales_*]
    variables: [sales_*]
    secrets: [sales_*]
    pools: [sales_*]
    users: {sam: admin, vera: admin}
