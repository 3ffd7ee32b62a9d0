# Amazon S3 event notifications, and MinIO's, which have the same envelope.
wrappers:
  - id: s3-records
    # SNS wraps a notification in the string `Message`. The test event has no Records.
    each: [data.Records, "data.Message[json].Records", "data.Message[json]", data]
    # `id` is left to default to the origin. The adapter's id is the request's, which all objects of one bulk delete share.
    attributes:
      type: {join: [{const: com.amazonaws.s3.}, [data.eventName, data.Event]]}
      source:
        - {join: [data.eventSource, {const: .}, data.awsRegion, {const: .}, data.s3.bucket.name]}
        - {join: [{const: "aws:s3."}, data.Bucket]}
      subject: data.s3.object.key
      time: [data.eventTime, data.Time]

mappings:
  - id: s3-created
    match:
      type:
        - com.amazonaws.s3.ObjectCreated:Put
        - com.amazonaws.s3.ObjectCreated:Post
        - com.amazonaws.s3.ObjectCreated:Copy
        - com.amazonaws.s3.ObjectCreated:CompleteMultipartUpload
      data.eventSource: aws:s3
    concept: storage:event/object-created
    relation: exactMatch
    bind:
      provider: {const: s3}
      bucket: data.s3.bucket.name
      key: {from: data.s3.object.key, decode: form}
      version: data.s3.object.versionId
      size: data.s3.object.size
      time: time

  - id: s3-deleted
    match:
      type:
        - com.amazonaws.s3.ObjectRemoved:Delete
        - com.amazonaws.s3.LifecycleExpiration:Delete
      data.eventSource: aws:s3
    concept: storage:event/object-deleted
    relation: exactMatch
    bind:
      provider: {const: s3}
      bucket: data.s3.bucket.name
      key: {from: data.s3.object.key, decode: form}
      version: data.s3.object.versionId
      size: data.s3.object.size
      time: time

  - id: s3-delete-marker
    match:
      type: com.amazonaws.s3.ObjectRemoved:DeleteMarkerCreated
      data.eventSource: aws:s3
    concept: storage:event/object-version-superseded
    relation: closeMatch
    justification: S3 also adds a marker where the key has no live version, so nothing need have been superseded.
    bind:
      provider: {const: s3}
      bucket: data.s3.bucket.name
      key: {from: data.s3.object.key, decode: form}
      version: data.s3.object.versionId
      size: data.s3.object.size
      time: time

  - id: s3-expiry-marker
    match:
      type: com.amazonaws.s3.LifecycleExpiration:DeleteMarkerCreated
      data.eventSource: aws:s3
    concept: storage:event/object-version-superseded
    relation: exactMatch
    justification: A lifecycle rule adds a marker only over a current version.
    bind:
      provider: {const: s3}
      bucket: data.s3.bucket.name
      key: {from: data.s3.object.key, decode: form}
      version: data.s3.object.versionId
      size: data.s3.object.size
      time: time

  - id: s3-tier-changed
    match:
      type:
        - com.amazonaws.s3.LifecycleTransition
        - com.amazonaws.s3.s3:LifecycleTransition
        - com.amazonaws.s3.IntelligentTiering
      data.eventSource: aws:s3
    concept: storage:event/object-tier-changed
    relation: exactMatch
    bind:
      provider: {const: s3}
      bucket: data.s3.bucket.name
      key: {from: data.s3.object.key, decode: form}
      version: data.s3.object.versionId
      size: data.s3.object.size
      time: time
      tier:
        - data.lifecycleEventData.transitionEventData.destinationStorageClass
        - data.intelligentTieringEventData.destinationAccessTier

  - id: s3-metadata-changed
    match:
      type:
        - com.amazonaws.s3.ObjectTagging:Put
        - com.amazonaws.s3.ObjectTagging:Delete
        - com.amazonaws.s3.ObjectAcl:Put
      data.eventSource: aws:s3
    concept: storage:event/object-metadata-changed
    relation: exactMatch
    bind:
      provider: {const: s3}
      bucket: data.s3.bucket.name
      key: {from: data.s3.object.key, decode: form}
      version: data.s3.object.versionId
      size: data.s3.object.size
      time: time

  - id: s3-test-event
    match: {type: "com.amazonaws.s3.s3:TestEvent"}
    ignore: true
    justification: Sent once when a notification is set up.
