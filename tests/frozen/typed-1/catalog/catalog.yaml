authority: urn:example:registry:shop
prefixes: {shop: "urn:example:shop:"}
concepts:
  - id: shop:event/order-placed
    kind: event
    status: stable
    labels: {en: order placed}
    definition:
      en: "A customer committed to buying.\nPayment may still be \"open\". */ }"
      de: Ein Kunde hat verbindlich bestellt – die Zahlung steht vielleicht aus.
    contract: true
    properties:
      orderId: {type: string, required: true, concept: shop:property/order-id, number: 1}
      total: {type: decimal, precision: 12, scale: 2, number: 2}
      paidAt: {type: timestamp, number: 3}
      method: {type: string, oneOf: [card, bank], number: 4}
      gift: {type: boolean, number: 5}
      weight: {type: number, number: 6}
      extra: {type: json, number: 7}
      shipTo: {type: object, number: 8, properties: {city: {type: string, number: 1}}}
      grid: {type: list, number: 9, items: {type: list, items: {type: integer}}}
      lines:
        type: list
        number: 10
        items:
          type: object
          properties:
            sku: {type: string, required: true, concept: shop:property/sku, number: 1}
            price: {type: decimal, number: 2}
  - {id: shop:property/order-id, kind: property, status: stable, definition: {en: The shop's name for an order.}}
  - {id: shop:property/sku, kind: property, status: stable, definition: {en: The shop's name for an article.}}
mappings:
  - id: placed
    match: {type: com.example.order.placed}
    concept: shop:event/order-placed
    relation: exactMatch
    bind:
      orderId: data.orderId
      total: data.total
      paidAt: data.paidAt
      method: data.method
      gift: data.gift
      weight: data.weight
      extra: data.extra
      shipTo: {bind: {city: data.shipTo.city}}
      grid: data.grid
      lines: {each: data.lines, bind: {sku: item.sku, price: item.price}}
