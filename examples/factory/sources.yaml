# Each source becomes a dag, and each of its tables a group of tasks.
- name: crm
  owner: sales
  schedule: "@hourly"
  tables:
    - {name: customers, key: id, after: []}
    - {name: contacts, key: email, after: [customers]}

- name: billing
  owner: finance
  schedule: "30 4 * * *"
  tables:
    - {name: plans, key: code, after: []}
    - {name: invoices, key: number, after: [plans]}
    - {name: payments, key: reference, after: [invoices]}
