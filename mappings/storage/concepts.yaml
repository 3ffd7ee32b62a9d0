concepts:
  - id: storage:event/object-created
    notation: event.object-created
    kind: event
    status: stable
    labels: {en: object created}
    definition:
      en: An object's content was written in full under a key. It may replace earlier content.
    examples: {en: [An upload finishes, An object is copied]}
    hardNegatives: {en: [a file was opened for writing, an archived object was made readable, tags were added]}
    semanticConstraints: {doesNotImply: [storage:event/object-deleted]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: storage:property/provider, number: 1}
      bucket: {type: string, required: true, concept: storage:property/bucket, number: 2}
      key: {type: string, required: true, personal: true, concept: storage:property/key, number: 3}
      version: {type: string, concept: storage:property/version, number: 4}
      size: {type: integer, concept: storage:property/size, number: 5}
      time: {type: timestamp, concept: storage:property/time, number: 6}
    provenance: {text: model-written}

  - id: storage:event/object-deleted
    notation: event.object-deleted
    kind: event
    status: stable
    labels: {en: object deleted}
    definition:
      en: The provider permanently deleted one version of an object, or an unversioned object. The key may still hold other versions.
    examples: {en: [An object is deleted from an unversioned bucket, A lifecycle rule removes an old version]}
    hardNegatives: {en: [a delete marker was added, a restored copy expired]}
    semanticConstraints: {doesNotImply: [storage:event/object-version-superseded]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: storage:property/provider, number: 1}
      bucket: {type: string, required: true, concept: storage:property/bucket, number: 2}
      key: {type: string, required: true, personal: true, concept: storage:property/key, number: 3}
      version: {type: string, concept: storage:property/version, number: 4}
      size: {type: integer, concept: storage:property/size, number: 5}
      time: {type: timestamp, concept: storage:property/time, number: 6}
    provenance: {text: model-written}

  - id: storage:event/object-version-superseded
    notation: event.object-version-superseded
    kind: event
    status: stable
    labels: {en: object version superseded}
    definition:
      en: The live version of an object stopped being the live one. Its content is still stored.
    examples: {en: [A lifecycle rule expires the current version in a versioned bucket]}
    hardNegatives: {en: [an object moved to a cold tier, an object was permanently deleted]}
    semanticConstraints: {doesNotImply: [storage:event/object-deleted, storage:event/object-tier-changed]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: storage:property/provider, number: 1}
      bucket: {type: string, required: true, concept: storage:property/bucket, number: 2}
      key: {type: string, required: true, personal: true, concept: storage:property/key, number: 3}
      version: {type: string, concept: storage:property/version, number: 4}
      size: {type: integer, concept: storage:property/size, number: 5}
      time: {type: timestamp, concept: storage:property/time, number: 6}
    provenance: {text: model-written}

  - id: storage:event/object-tier-changed
    notation: event.object-tier-changed
    kind: event
    status: stable
    labels: {en: object tier changed}
    definition:
      en: An object moved to another storage class or access tier. Its key and content are unchanged.
    examples: {en: [A lifecycle rule moves an object to an archive tier]}
    hardNegatives: {en: [a version became noncurrent, a temporary copy was restored]}
    semanticConstraints: {doesNotImply: [storage:event/object-deleted, storage:event/object-version-superseded]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: storage:property/provider, number: 1}
      bucket: {type: string, required: true, concept: storage:property/bucket, number: 2}
      key: {type: string, required: true, personal: true, concept: storage:property/key, number: 3}
      version: {type: string, concept: storage:property/version, number: 4}
      size: {type: integer, concept: storage:property/size, number: 5}
      time: {type: timestamp, concept: storage:property/time, number: 6}
      tier: {type: string, concept: storage:property/tier, number: 7}
    provenance: {text: model-written}

  - id: storage:event/object-metadata-changed
    notation: event.object-metadata-changed
    kind: event
    status: stable
    labels: {en: object metadata changed}
    definition:
      en: An object's tags, access list, retention or other metadata changed. Its content did not.
    examples: {en: [A tag is added, A legal hold is set]}
    hardNegatives: {en: [an object was overwritten]}
    semanticConstraints: {doesNotImply: [storage:event/object-created]}
    contract: true
    properties:
      provider: {type: string, required: true, concept: storage:property/provider, number: 1}
      bucket: {type: string, required: true, concept: storage:property/bucket, number: 2}
      key: {type: string, required: true, personal: true, concept: storage:property/key, number: 3}
      version: {type: string, concept: storage:property/version, number: 4}
      size: {type: integer, concept: storage:property/size, number: 5}
      time: {type: timestamp, concept: storage:property/time, number: 6}
    provenance: {text: model-written}

  - id: storage:property/provider
    notation: property.provider
    kind: property
    status: stable
    labels: {en: storage provider}
    definition:
      en: The product that holds the object, one of s3, minio, gcs and azure-blob.
    provenance: {text: model-written}

  - id: storage:property/bucket
    notation: property.bucket
    kind: property
    status: stable
    labels: {en: bucket}
    definition:
      en: The name of the bucket or container. In Azure and MinIO it is unique only within one account or deployment.
    provenance: {text: model-written}

  - id: storage:property/key
    notation: property.key
    kind: property
    status: stable
    labels: {en: object key}
    definition:
      en: The object's name within its bucket, as the provider's API takes it, with no URL encoding.
    provenance: {text: model-written}

  - id: storage:property/version
    notation: property.version
    kind: property
    status: stable
    labels: {en: object version}
    definition:
      en: The provider's id of the version concerned. For an S3 delete marker it is the marker's own id.
    provenance: {text: model-written}

  - id: storage:property/size
    notation: property.size
    kind: property
    status: stable
    labels: {en: object size}
    definition:
      en: The length of the object's content in bytes.
    provenance: {text: model-written}

  - id: storage:property/time
    notation: property.time
    kind: property
    status: stable
    labels: {en: time of the change}
    definition:
      en: When the provider says that the change happened.
    provenance: {text: model-written}

  - id: storage:property/tier
    notation: property.tier
    kind: property
    status: stable
    labels: {en: storage tier}
    definition:
      en: The provider's own name for the class or tier that the object is now in.
    provenance: {text: model-written}
