"""The daemon that runs a plan, and the commands that talk to it.

`client` sends a plan to `service` over a private socket. Its `coordinator` gives each machine its
share: the `host` here, and those of other daemons through `peers`. What runs is kept in `record`,
which `status` reads with no daemon.
"""
