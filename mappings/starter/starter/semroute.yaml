kafka: {brokers: "${KAFKA_BROKERS:-localhost:9092}"}
group: orders
prefixes: {shop: "urn:example:concept:"}

inputs:
  - topic: shop.events
    # An event that comes again with the same `source`, `id`, `type` and payload is ignored.
    dedupe: {within: 24h, differing: route}
    # To keep a key's later events behind one that is in quarantine, uncomment `order` and remove the route's `key`.
    # The cost: one event that nobody maps stops its key, until someone signs a mapping or discards the event.
    # order: key
    # For records that are no CloudEvents, a wrapper from the catalog:
    # wrap: ID

# The router obeys the signed snapshot, not the folder. After an edit:
#   semroute sign catalog --key board.key --out catalog.snapshot.json
authorities:
  - id: urn:example:registry:orders
    snapshot: catalog.snapshot.json
    revocations: catalog.revocations.json
    keys: [board.pub]
    defines: ["shop:*"]
    # To hold events whose meaning a new snapshot changes, so that a mistake can be taken back in time:
    # probation: 15m

routes:
  - name: placed
    concept: shop:event/order-placed
    topic: orders.placed
    payload: normalized
    key: property.orderId
