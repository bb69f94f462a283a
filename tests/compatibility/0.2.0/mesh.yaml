# Nothing here expires, so that the stored data reads the same in any year.
node: {dedup_horizon: never}
streams:
  logs: {retention: never, merge: {at: east}, mirror: {at: [west]}}
  orders: {retention: never, partitions: 2}
  apm: {retention: never}
  bulk: {retention: never}
  clicks: {retention: never}
  inherited: {retention: never}
apm:
  slow: {URL: 500ms}
  retention: {minutes: never, trees: never, logs: never, business: never, metrics: never}
  # So that a few rows fill a part.
  max_size: 8MiB
alerts:
  own: {metrics: false, rules: false}
  groups:
    - name: shop
      interval: 1s
      rules: [{alert: Always, expr: vector(1), labels: {severity: page}}]
servers:
  web: {type: http, listen: "${WEB:-127.0.0.1:19410}"}
pipes:
  lines:
    place: {name: east}
    gatherer:
      type: http
      server: web
      path: /lines
      parser: [logfmt]
      filters:
        - {type: drop, when: 'attributes.level == "debug"'}
        - {type: redact, attributes: [password]}
    queue: {retention: never}
    senders:
      file:
        filters: [{type: set, body: "{{attributes.level}}: {{attributes.msg}}"}]
        batch: {max_size: 1MiB, max_wait: 10ms}
        forwarders: [{type: file, path: lines.log}]
      reports: {forwarders: [apm]}
  tailed:
    place: {name: east}
    # The one path that is the same wherever the node runs.
    gatherer: {type: file, paths: [/proc/self/cwd/tailed.log]}
    queue: {retention: never}
  spans:
    place: {name: east}
    gatherer: {type: otlp, server: web}
    queue: {retention: never}
    senders:
      reports: {forwarders: [apm]}
  samples:
    place: {name: east}
    gatherer: {type: remote_write, server: web}
    queue: {retention: never}
    senders:
      reports: {forwarders: [apm]}
  searched:
    place: {name: east}
    gatherer: {type: http, server: web, path: /searched, parser: [{type: json, body: message}]}
    queue: {retention: never}
    senders:
      reports: {forwarders: [apm]}
  trees:
    place: {role: analyzer}
    gatherer: {type: stream, name: apm}
    senders:
      reports: {forwarders: [apm]}
  orders:
    place: {name: east}
    gatherer: {type: stream, name: orders}
    senders:
      owed:
        forwarders: [{type: tcp, address: "${OWED:-127.0.0.1:19411}"}]
        fallbacker: {type: retry, initial_backoff: 10ms, max_backoff: 100ms}
      lost:
        forwarders: [{type: tcp, address: "${LOST:-127.0.0.1:19412}"}]
        fallbacker: {type: dead_letter, max_attempts: 1}
      archive:
        batch: {max_wait: 10ms}
        forwarders: [{type: archive, root: archive, stream: orders}]
