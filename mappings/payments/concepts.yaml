concepts:
  - id: pay:event/authorized
    notation: event.authorized
    kind: event
    status: stable
    labels: {en: payment authorized}
    definition:
      en: >-
        The payer's bank or wallet approved a live payment of this amount. This does not say that the money was
        collected.
    examples: {en: [A card is approved for an order that ships later]}
    hardNegatives: {en: [a card was checked with an amount of zero, a buyer approved a checkout page]}
    semanticConstraints: {doesNotImply: [pay:event/captured]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, required: true, concept: pay:property/payment-id, number: 2}
      authorizationId: {type: string, concept: pay:property/authorization-id, number: 3}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 4}
      currency: {type: string, required: true, concept: pay:property/currency, number: 5}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 6}
      time: {type: timestamp, concept: pay:property/time, number: 7}
    provenance: {text: model-written}

  - id: pay:event/captured
    notation: event.captured
    kind: event
    status: stable
    labels: {en: payment captured}
    definition:
      en: >-
        The provider accepted this amount of a live payment for collection. No other occurrence includes the same money,
        so the amounts of a payment's captures add up.
    examples: {en: [A card is charged in one step, Part of an authorization is captured]}
    hardNegatives: {en: [a charge succeeded and is not captured, a capture is pending, a capture request was refused]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      authorizationId: {type: string, concept: pay:property/authorization-id, number: 3}
      captureId: {type: string, required: true, concept: pay:property/capture-id, number: 4}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 5}
      currency: {type: string, required: true, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
    provenance: {text: model-written}

  - id: pay:event/failed
    notation: event.failed
    kind: event
    status: stable
    labels: {en: payment failed}
    definition:
      en: >-
        An attempt to authorize or capture a live payment of this amount did not succeed. It moved no money and undoes
        nothing, and another attempt may follow.
    examples: {en: [A card is declined, A capture request is refused]}
    hardNegatives: {en: [a refund failed, an accepted capture was rejected later]}
    semanticConstraints: {doesNotImply: [pay:event/cancelled]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      authorizationId: {type: string, concept: pay:property/authorization-id, number: 3}
      captureId: {type: string, concept: pay:property/capture-id, number: 4}
      amount: {type: decimal, concept: pay:property/amount, number: 5}
      currency: {type: string, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      step: {type: string, oneOf: [payment, capture], required: true, concept: pay:property/step, number: 9}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 10}
    provenance: {text: model-written}

  - id: pay:event/cancelled
    notation: event.cancelled
    kind: event
    status: stable
    labels: {en: payment cancelled}
    definition:
      en: >-
        A live payment was called off or lapsed, so nothing more of it will be captured. What was captured stays
        captured. The amount is the payment's, and may exceed what was still reserved.
    examples: {en: [An authorization is voided, An authorization expires]}
    hardNegatives: {en: [captured money was paid back, an order was cancelled]}
    semanticConstraints: {doesNotImply: [pay:event/refunded]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      authorizationId: {type: string, concept: pay:property/authorization-id, number: 3}
      amount: {type: decimal, concept: pay:property/amount, number: 4}
      currency: {type: string, concept: pay:property/currency, number: 5}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 6}
      time: {type: timestamp, concept: pay:property/time, number: 7}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 8}
    provenance: {text: model-written}

  - id: pay:event/capture-failed
    notation: event.capture-failed
    kind: event
    status: stable
    labels: {en: capture failed afterwards}
    definition:
      en: A live capture that the provider had accepted was rejected later, so its amount does not arrive.
    examples: {en: [A card scheme rejects a capture days after it was submitted]}
    hardNegatives: {en: [a capture request was refused at once, a payment was charged back]}
    semanticConstraints: {doesNotImply: [pay:event/refunded]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      authorizationId: {type: string, concept: pay:property/authorization-id, number: 3}
      captureId: {type: string, required: true, concept: pay:property/capture-id, number: 4}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 5}
      currency: {type: string, required: true, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
    provenance: {text: model-written}

  - id: pay:event/refunded
    notation: event.refunded
    kind: event
    status: stable
    labels: {en: payment refunded}
    definition:
      en: >-
        The provider carried out one live refund of this amount at the merchant's request. The amount is this refund's
        alone, never a running total.
    examples: {en: [Part of a captured payment is paid back]}
    hardNegatives: {en: [a refund is pending, an authorization was released, a payment was charged back]}
    semanticConstraints: {doesNotImply: [pay:event/order-refunded]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      refundId: {type: string, required: true, concept: pay:property/refund-id, number: 4}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 5}
      currency: {type: string, required: true, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
    provenance: {text: model-written}

  - id: pay:event/refund-failed
    notation: event.refund-failed
    kind: event
    status: stable
    labels: {en: refund failed}
    definition:
      en: >-
        A live refund did not reach the payer, and the merchant has the money. It undoes the refunded event with the
        same refund id if there was one, and otherwise moves nothing.
    examples: {en: [A refund request is refused, The payer's bank returns a refund]}
    hardNegatives: {en: [a payment failed, a refund is pending]}
    semanticConstraints: {doesNotImply: [pay:event/failed]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      refundId: {type: string, required: true, concept: pay:property/refund-id, number: 4}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 5}
      currency: {type: string, required: true, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
    provenance: {text: model-written}

  - id: pay:event/dispute-opened
    notation: event.dispute-opened
    kind: event
    status: stable
    labels: {en: dispute opened}
    definition:
      en: >-
        A payer formally contested this amount of a live payment, through a bank or through the provider. This moves no
        money by itself.
    examples: {en: [A chargeback is announced, A buyer files a case with a wallet]}
    hardNegatives: {en: [a bank asked for information, a bank warned of fraud]}
    semanticConstraints: {doesNotImply: [pay:event/dispute-lost, pay:event/funds-withdrawn]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      disputeId: {type: string, concept: pay:property/dispute-id, number: 4}
      amount: {type: decimal, concept: pay:property/amount, number: 5}
      currency: {type: string, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
      stage: {type: string, oneOf: [inquiry, chargeback], concept: pay:property/stage, number: 10}
      respondBy: {type: timestamp, concept: pay:property/respond-by, number: 11}
    provenance: {text: model-written}

  - id: pay:event/dispute-won
    notation: event.dispute-won
    kind: event
    status: stable
    labels: {en: dispute won}
    definition:
      en: >-
        A dispute over this amount of a live payment was closed in the merchant's favour. A later outcome of the same
        dispute replaces it.
    examples: {en: [A bank accepts the merchant's evidence]}
    hardNegatives: {en: [a chargeback was reversed while the bank still reviews it, an inquiry was closed]}
    semanticConstraints: {doesNotImply: [pay:event/funds-reinstated]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      disputeId: {type: string, concept: pay:property/dispute-id, number: 4}
      amount: {type: decimal, concept: pay:property/amount, number: 5}
      currency: {type: string, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
      fundsMoved: {type: boolean, required: true, concept: pay:property/funds-moved, number: 10}
    provenance: {text: model-written}

  - id: pay:event/dispute-lost
    notation: event.dispute-lost
    kind: event
    status: stable
    labels: {en: dispute lost}
    definition:
      en: >-
        A dispute over a live payment was closed in the payer's favour, for this amount. A later outcome of the same
        dispute replaces it.
    examples: {en: [A merchant accepts a chargeback, A bank upholds a chargeback]}
    hardNegatives: {en: [money was withdrawn while the dispute is open]}
    semanticConstraints: {doesNotImply: [pay:event/refunded, pay:event/funds-withdrawn]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      disputeId: {type: string, concept: pay:property/dispute-id, number: 4}
      amount: {type: decimal, concept: pay:property/amount, number: 5}
      currency: {type: string, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
      fundsMoved: {type: boolean, required: true, concept: pay:property/funds-moved, number: 10}
    provenance: {text: model-written}

  - id: pay:event/funds-withdrawn
    notation: event.funds-withdrawn
    kind: event
    status: stable
    labels: {en: funds withdrawn}
    definition:
      en: >-
        The provider took this amount of a captured live payment back from the merchant, who had not asked for a refund.
        A dispute over it may still be open.
    examples: {en: [A chargeback is debited, A wallet reverses a payment]}
    hardNegatives: {en: [a merchant refunded a payment, a payout was sent]}
    semanticConstraints: {doesNotImply: [pay:event/dispute-lost, pay:event/refunded]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      disputeId: {type: string, concept: pay:property/dispute-id, number: 4}
      reversalId: {type: string, concept: pay:property/reversal-id, number: 5}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 6}
      currency: {type: string, required: true, concept: pay:property/currency, number: 7}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 8}
      time: {type: timestamp, concept: pay:property/time, number: 9}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 10}
    provenance: {text: model-written}

  - id: pay:event/funds-reinstated
    notation: event.funds-reinstated
    kind: event
    status: stable
    labels: {en: funds reinstated}
    definition:
      en: >-
        The provider gave the merchant back this amount of a live payment, which it had withdrawn. A dispute over it may
        still be open.
    examples: {en: [A defended chargeback is credited back]}
    hardNegatives: {en: [a refund was returned by a bank]}
    semanticConstraints: {doesNotImply: [pay:event/dispute-won, pay:event/captured]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      paymentId: {type: string, concept: pay:property/payment-id, number: 2}
      captureId: {type: string, concept: pay:property/capture-id, number: 3}
      disputeId: {type: string, concept: pay:property/dispute-id, number: 4}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 5}
      currency: {type: string, required: true, concept: pay:property/currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 9}
    provenance: {text: model-written}

  - id: pay:event/order-placed
    notation: event.order-placed
    kind: event
    status: stable
    labels: {en: order placed}
    definition:
      en: A live order with this total was created in a shop. It may be unpaid.
    examples: {en: [A customer completes a checkout]}
    hardNegatives: {en: [a draft order was saved, a checkout was started]}
    semanticConstraints: {doesNotImply: [pay:event/order-paid, pay:event/captured]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      orderId: {type: string, required: true, concept: pay:property/order-id, number: 2}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 3}
      currency: {type: string, required: true, concept: pay:property/currency, number: 4}
      shopAmount: {type: decimal, concept: pay:property/shop-amount, number: 5}
      shopCurrency: {type: string, concept: pay:property/shop-currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      lines: &lines
        number: 9
        type: list
        concept: pay:property/lines
        items:
          type: object
          properties:
            lineId: {type: string, number: 1}
            sku: {type: string, number: 2}
            title: {type: string, personal: true, number: 3}
            quantity: {type: integer, required: true, number: 4}
            unitPrice: {type: decimal, number: 5}
    provenance: {text: model-written}

  - id: pay:event/order-paid
    notation: event.order-paid
    kind: event
    status: stable
    labels: {en: order paid}
    definition:
      en: >-
        A shop regards a live order with this total as paid in full. It is the order's state, and the payments behind it
        have events of their own.
    examples: {en: [The last payment for an order is captured, Staff mark an order as paid]}
    hardNegatives: {en: [a payment for an order was authorized]}
    semanticConstraints: {doesNotImply: [pay:event/captured]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      orderId: {type: string, required: true, concept: pay:property/order-id, number: 2}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 3}
      currency: {type: string, required: true, concept: pay:property/currency, number: 4}
      shopAmount: {type: decimal, concept: pay:property/shop-amount, number: 5}
      shopCurrency: {type: string, concept: pay:property/shop-currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      lines: {<<: *lines, number: 9}
    provenance: {text: model-written}

  - id: pay:event/order-cancelled
    notation: event.order-cancelled
    kind: event
    status: stable
    labels: {en: order cancelled}
    definition:
      en: A live order with this total was cancelled in a shop. This does not say that any money went back.
    examples: {en: [A customer withdraws an order before it ships]}
    hardNegatives: {en: [an order was archived, an authorization was voided]}
    semanticConstraints: {doesNotImply: [pay:event/cancelled, pay:event/refunded, pay:event/order-refunded]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      orderId: {type: string, required: true, concept: pay:property/order-id, number: 2}
      amount: {type: decimal, required: true, concept: pay:property/amount, number: 3}
      currency: {type: string, required: true, concept: pay:property/currency, number: 4}
      shopAmount: {type: decimal, concept: pay:property/shop-amount, number: 5}
      shopCurrency: {type: string, concept: pay:property/shop-currency, number: 6}
      reference: {type: string, personal: true, concept: pay:property/reference, number: 7}
      time: {type: timestamp, concept: pay:property/time, number: 8}
      lines: {<<: *lines, number: 9}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 10}
    provenance: {text: model-written}

  - id: pay:event/order-refunded
    notation: event.order-refunded
    kind: event
    status: stable
    labels: {en: order refund recorded}
    definition:
      en: >-
        A shop recorded a refund against a live order. Its repayments may be pending or have failed, and have events of
        their own.
    examples: {en: [Staff refund one item of an order]}
    hardNegatives: {en: [a return was requested]}
    semanticConstraints: {doesNotImply: [pay:event/refunded]}
    contract: true
    properties:
      provider: {type: string, oneOf: [stripe, adyen, paypal, shopify], required: true, concept: pay:property/provider, number: 1}
      orderId: {type: string, required: true, concept: pay:property/order-id, number: 2}
      refundId: {type: string, required: true, concept: pay:property/refund-id, number: 3}
      time: {type: timestamp, concept: pay:property/time, number: 4}
      reason: {type: string, personal: true, concept: pay:property/reason, number: 5}
      refundedLines:
        number: 6
        type: list
        concept: pay:property/refunded-lines
        items:
          type: object
          properties:
            lineId: {type: string, number: 1}
            sku: {type: string, number: 2}
            title: {type: string, personal: true, number: 3}
            quantity: {type: integer, required: true, number: 4}
            subtotal: {type: decimal, number: 5}
            tax: {type: decimal, number: 6}
            currency: {type: string, number: 7}
      transactions:
        number: 7
        type: list
        concept: pay:property/transactions
        items:
          type: object
          properties:
            transactionId: {type: string, number: 1}
            kind: {type: string, number: 2}
            status: {type: string, required: true, number: 3}
            amount: {type: decimal, required: true, number: 4}
            currency: {type: string, number: 5}
            gateway: {type: string, number: 6}
    provenance: {text: model-written}

  - id: pay:property/provider
    notation: property.provider
    kind: property
    status: stable
    labels: {en: provider}
    definition:
      en: The company that reports the event. Ids are unique only within one provider.
    provenance: {text: model-written}

  - id: pay:property/payment-id
    notation: property.payment-id
    kind: property
    status: stable
    labels: {en: payment id}
    definition:
      en: >-
        The provider's id that a capture shares with its refunds and disputes. Except at PayPal, its authorization
        shares it too.
    provenance: {text: model-written}

  - id: pay:property/authorization-id
    notation: property.authorization-id
    kind: property
    status: stable
    labels: {en: authorization id}
    definition:
      en: The provider's id of the authorization concerned.
    provenance: {text: model-written}

  - id: pay:property/capture-id
    notation: property.capture-id
    kind: property
    status: stable
    labels: {en: capture id}
    definition:
      en: The provider's id of the capture concerned.
    provenance: {text: model-written}

  - id: pay:property/reversal-id
    notation: property.reversal-id
    kind: property
    status: stable
    labels: {en: reversal id}
    definition:
      en: The provider's id of one withdrawal that names no dispute.
    provenance: {text: model-written}

  - id: pay:property/refund-id
    notation: property.refund-id
    kind: property
    status: stable
    labels: {en: refund id}
    definition:
      en: The provider's id of one refund.
    provenance: {text: model-written}

  - id: pay:property/dispute-id
    notation: property.dispute-id
    kind: property
    status: stable
    labels: {en: dispute id}
    definition:
      en: The provider's id of one dispute, the same in all of its events.
    provenance: {text: model-written}

  - id: pay:property/amount
    notation: property.amount
    kind: property
    status: stable
    labels: {en: amount}
    definition:
      en: >-
        An amount in major units of the payer's currency, before fees and without a sign. The event's concept says what
        it is the amount of.
    provenance: {text: model-written}

  - id: pay:property/currency
    notation: property.currency
    kind: property
    status: stable
    labels: {en: currency}
    definition:
      en: The three-letter code of the currency of the amount, in upper case.
    provenance: {text: model-written}

  - id: pay:property/reference
    notation: property.reference
    kind: property
    status: stable
    labels: {en: merchant reference}
    definition:
      en: What the merchant called the payment or order, or the request that changed it.
    provenance: {text: model-written}

  - id: pay:property/time
    notation: property.time
    kind: property
    status: stable
    labels: {en: time of the event}
    definition:
      en: When the provider says that it happened.
    provenance: {text: model-written}

  - id: pay:property/reason
    notation: property.reason
    kind: property
    status: stable
    labels: {en: reason}
    definition:
      en: Why it happened, as the provider's own code or words.
    provenance: {text: model-written}

  - id: pay:property/step
    notation: property.step
    kind: property
    status: stable
    labels: {en: failed step}
    definition:
      en: What was attempted, either a new payment or a capture that the provider reports as a step of its own.
    provenance: {text: model-written}

  - id: pay:property/stage
    notation: property.stage
    kind: property
    status: stable
    labels: {en: dispute stage}
    definition:
      en: >-
        Whether the parties are still exchanging information (inquiry), or a bank or the provider is to decide
        (chargeback).
    provenance: {text: model-written}

  - id: pay:property/respond-by
    notation: property.respond-by
    kind: property
    status: stable
    labels: {en: response deadline}
    definition:
      en: When the time for the merchant to answer a dispute ends.
    provenance: {text: model-written}

  - id: pay:property/funds-moved
    notation: property.funds-moved
    kind: property
    status: stable
    labels: {en: funds moved}
    definition:
      en: >-
        True if this event also moves the disputed amount, so that no funds-withdrawn or funds-reinstated event tells of
        that movement.
    provenance: {text: model-written}

  - id: pay:property/order-id
    notation: property.order-id
    kind: property
    status: stable
    labels: {en: order id}
    definition:
      en: The shop platform's id of the order.
    provenance: {text: model-written}

  - id: pay:property/shop-amount
    notation: property.shop-amount
    kind: property
    status: stable
    labels: {en: amount in the shop currency}
    definition:
      en: The amount as the platform converted it to the shop's own currency, in major units.
    provenance: {text: model-written}

  - id: pay:property/shop-currency
    notation: property.shop-currency
    kind: property
    status: stable
    labels: {en: shop currency}
    definition:
      en: The three-letter code of the shop's own currency, in upper case.
    provenance: {text: model-written}

  - id: pay:property/lines
    notation: property.lines
    kind: property
    status: stable
    labels: {en: order lines}
    definition:
      en: >-
        The items of an order as it was placed, each with its price for one unit before discounts, in the payer's
        currency.
    provenance: {text: model-written}

  - id: pay:property/refunded-lines
    notation: property.refunded-lines
    kind: property
    status: stable
    labels: {en: refunded lines}
    definition:
      en: The items that a refund covers, each with its subtotal and tax for the whole quantity, in the payer's currency.
    provenance: {text: model-written}

  - id: pay:property/transactions
    notation: property.transactions
    kind: property
    status: stable
    labels: {en: refund transactions}
    definition:
      en: >-
        The repayments that were attempted for a refund, each with its status at that moment. Only those with the status
        success have moved money.
    provenance: {text: model-written}
