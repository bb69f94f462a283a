# One file for every node of a mesh over the sites east, west and south. Give it to the broker,
# and start the others with --join, --site and --role; docs/reference/transport.md has the commands.
streams:
  # Collected at each site, merged at east, and copied to west.
  logs:
    retention: 12h
    spool: {max_size: 2GiB}
    merge: {at: east, retention: 48h}
    mirror: {at: [west], retention: 7d}
  # Acknowledged only once two machines have it.
  payments:
    acks: replicated
    merge: {at: east}
    mirror: {at: [west]}

links:
  - {from: south, bandwidth: 20MB}

pipes:
  # For batch jobs: west's consumer nodes archive their site's copy.
  archive:
    place: {role: consumer, site: west}
    gatherer: {type: stream, name: logs, tier: mirror}
    senders:
      files:
        forwarders: [{type: archive, root: "${ARCHIVE:-archive}", stream: logs, retention: 90d}]
