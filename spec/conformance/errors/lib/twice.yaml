users: 1
users: 2 # expect bad-file "is duplicated"
