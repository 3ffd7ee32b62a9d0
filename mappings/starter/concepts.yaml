# A concept's meaning never changes. A new meaning gets a new id.
concepts:
  - id: shop:event/order-placed
    notation: event.order-placed
    kind: event
    status: stable
    labels: {en: order placed}
    definition: {en: A customer committed to buying. Payment may still be open.}
    hardNegatives: {en: [cart saved for later]}
    # `sign` refuses to remove, rename or retype a property. Give each new one the next `number`, for Protobuf.
    contract: true
    properties:
      orderId: {type: string, required: true, personal: false, number: 1}
      total: {type: decimal, number: 2}
      # Mark what is about a person, so that a route can omit or hash it:
      # buyer: {type: string, personal: true, number: 3}
