# Settings of the dagc service. A key is a flag of `dagc serve --help`, without "--".
# To apply a change, run `systemctl restart dagc`; running tasks continue.
#
# Every user can read this file. Put credentials in /etc/dagc/dagc.env, as lines such as DAGC_DB=URL.

dir: /var/lib/dagc/dags

# For an address other than loopback, also set tls-cert and tls-key.
addr: 127.0.0.1:8080

# Without retention, no run or log is ever deleted.
# retention: 90d
