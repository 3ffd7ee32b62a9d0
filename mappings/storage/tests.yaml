# Each event is cut down to the fields that matter here.
tests:
  - name: S3 upload, whose key is form-encoded
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectCreated:CompleteMultipartUpload"
          s3: {bucket: {name: media}, object: {key: "caf%C3%A9/a%2Bb+c.png", size: 9, versionId: v1}}
    expect:
      concept: storage:event/object-created
      relation: exactMatch
      data: {provider: s3, bucket: media, key: "café/a+b c.png", version: v1, size: 9, time: "2026-03-02T09:30:00Z"}

  - name: S3 deletion
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectRemoved:Delete"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect:
      concept: storage:event/object-deleted
      relation: exactMatch
      data: {provider: s3, bucket: media, key: a.png, time: "2026-03-02T09:30:00Z"}

  - name: S3 through SNS
    wrap: s3-records
    event:
      Type: Notification
      TopicArn: "arn:aws:sns:eu-west-1:123456789012:media"
      Subject: Amazon S3 Notification
      Message: >-
        {"Records":[
        {"eventSource":"aws:s3","awsRegion":"eu-west-1","eventTime":"2026-03-02T09:30:00.000Z","eventName":"ObjectCreated:Put","s3":{"bucket":{"name":"media"},"object":{"key":"b+c.png","size":9}}},
        {"eventSource":"aws:s3","awsRegion":"eu-west-1","eventTime":"2026-03-02T09:30:01.000Z","eventName":"ObjectRemoved:Delete","s3":{"bucket":{"name":"media"},"object":{"key":"a.png"}}}]}
    expect:
      - {concept: storage:event/object-created, data: {bucket: media, key: b c.png, size: 9}}
      - {concept: storage:event/object-deleted, data: {bucket: media, key: a.png, time: "2026-03-02T09:30:01Z"}}

  - name: S3's test event through SNS
    wrap: s3-records
    event:
      Type: Notification
      Message: '{"Service":"Amazon S3","Event":"s3:TestEvent","Time":"2026-03-02T09:30:00.000Z","Bucket":"media"}'
    expect: {reason: ignored_by_mapping}

  - name: an S3 delete marker deletes nothing
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectRemoved:DeleteMarkerCreated"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-version-superseded, relation: closeMatch}

  - name: S3 expires a current version
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "LifecycleExpiration:DeleteMarkerCreated"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-version-superseded, relation: exactMatch}

  - name: S3 moves an object to Glacier
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: LifecycleTransition
          s3: {bucket: {name: media}, object: {key: a.png}}
          lifecycleEventData: {transitionEventData: {destinationStorageClass: GLACIER}}
    expect:
      concept: storage:event/object-tier-changed
      relation: exactMatch
      data: {provider: s3, bucket: media, key: a.png, time: "2026-03-02T09:30:00Z", tier: GLACIER}

  - name: deleting tags deletes no object
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectTagging:Delete"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-metadata-changed, relation: exactMatch}

  - name: the end of a restored copy deletes no object
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectRestore:Delete"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {reason: semantic_mapping_missing}

  - name: another S3-compatible store is not taken for S3
    wrap: s3-records
    event:
      Records:
        - eventSource: "ceph:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectCreated:Put"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {reason: semantic_mapping_missing}

  - name: each record of a notification has its own outcome
    wrap: s3-records
    event:
      Records:
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectCreated:Put"
          s3: {bucket: {name: media}, object: {key: a.png}}
        - eventSource: "aws:s3"
          awsRegion: eu-west-1
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "ObjectRestore:Post"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect:
      - {concept: storage:event/object-created}
      - {reason: semantic_mapping_missing}

  - name: S3's test event
    wrap: s3-records
    event: {Service: Amazon S3, Event: "s3:TestEvent", Time: "2026-03-02T09:30:00Z", Bucket: media}
    expect: {reason: ignored_by_mapping}

  - name: MinIO upload of an empty object
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectCreated:Put"
          s3: {bucket: {name: media}, object: {key: "logs%2Fempty"}}
    expect:
      concept: storage:event/object-created
      relation: exactMatch
      data: {provider: minio, bucket: media, key: logs/empty, size: 0, time: "2026-03-02T09:30:00Z"}

  - name: MinIO's PutTagging creates nothing
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectCreated:PutTagging"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-metadata-changed, relation: exactMatch}

  - name: MinIO deletion
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectRemoved:Delete"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-deleted, relation: exactMatch}

  - name: MinIO deletes all versions
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectRemoved:DeleteAllVersions"
          s3: {bucket: {name: media}, object: {key: a.png, versionId: v3}}
    expect:
      concept: storage:event/object-deleted
      relation: exactMatch
      data: {provider: minio, bucket: media, key: a.png, time: "2026-03-02T09:30:00Z"}

  - name: MinIO delete marker
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectRemoved:DeleteMarkerCreated"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-version-superseded, relation: closeMatch}

  - name: MinIO transition
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectTransition:Complete"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-tier-changed, relation: exactMatch}

  - name: MinIO finds nothing to delete
    wrap: s3-records
    event:
      Records:
        - eventSource: "minio:s3"
          awsRegion: ""
          eventTime: "2026-03-02T09:30:00.000Z"
          eventName: "s3:ObjectRemoved:NoOP"
          s3: {bucket: {name: media}, object: {key: a.png}}
    expect: {reason: ignored_by_mapping}

  - name: EventBridge upload, whose key is left as it is
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Created
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: "a+b.png", size: 9, version-id: v1}}
    expect:
      concept: storage:event/object-created
      relation: exactMatch
      data: {provider: s3, bucket: media, key: "a+b.png", version: v1, size: 9, time: "2026-03-02T09:30:00Z"}

  - name: EventBridge deletion
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Deleted
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: a.png}, reason: DeleteObject, deletion-type: Permanently Deleted}
    expect: {concept: storage:event/object-deleted, relation: exactMatch}

  - name: EventBridge delete marker
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Deleted
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: a.png}, reason: DeleteObject, deletion-type: Delete Marker Created}
    expect: {concept: storage:event/object-version-superseded, relation: closeMatch}

  - name: EventBridge expiry of a current version
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Deleted
      time: "2026-03-02T09:30:00Z"
      detail:
        bucket: {name: media}
        object: {key: a.png}
        reason: Lifecycle Expiration
        deletion-type: Delete Marker Created
    expect: {concept: storage:event/object-version-superseded, relation: exactMatch}

  - name: a deletion that does not say of which kind
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Deleted
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: a.png}, reason: DeleteObject}
    expect: {reason: semantic_mapping_missing}

  - name: EventBridge change of access tier
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Access Tier Changed
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: a.png}, destination-access-tier: ARCHIVE_ACCESS}
    expect:
      concept: storage:event/object-tier-changed
      relation: exactMatch
      data: {provider: s3, bucket: media, key: a.png, time: "2026-03-02T09:30:00Z", tier: ARCHIVE_ACCESS}

  - name: EventBridge removal of tags
    wrap: eventbridge
    event:
      id: t-1
      source: aws.s3
      detail-type: Object Tags Deleted
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: a.png}}
    expect: {concept: storage:event/object-metadata-changed, relation: exactMatch}

  - name: another source's Object Created
    wrap: eventbridge
    event:
      id: t-1
      source: com.example.cms
      detail-type: Object Created
      time: "2026-03-02T09:30:00Z"
      detail: {bucket: {name: media}, object: {key: a.png}}
    expect: {reason: semantic_mapping_missing}

  - name: Cloud Storage upload, whose size is text
    event:
      specversion: "1.0"
      id: t-1
      source: //storage.googleapis.com/projects/_/buckets/media
      type: google.cloud.storage.object.v1.finalized
      time: "2026-03-02T09:30:00Z"
      data: {bucket: media, name: "a+b.png", generation: "1772443800000001", size: "352"}
    expect:
      concept: storage:event/object-created
      relation: exactMatch
      data:
        provider: gcs
        bucket: media
        key: "a+b.png"
        version: "1772443800000001"
        size: 352
        time: "2026-03-02T09:30:00Z"

  - name: Cloud Storage deletion
    event:
      specversion: "1.0"
      id: t-1
      source: //storage.googleapis.com/projects/_/buckets/media
      type: google.cloud.storage.object.v1.deleted
      time: "2026-03-02T09:30:00Z"
      data: {bucket: media, name: "a+b.png", generation: "1772443800000001", size: "352"}
    expect: {concept: storage:event/object-deleted, relation: exactMatch}

  - name: Cloud Storage's archived is no cold tier
    event:
      specversion: "1.0"
      id: t-1
      source: //storage.googleapis.com/projects/_/buckets/media
      type: google.cloud.storage.object.v1.archived
      time: "2026-03-02T09:30:00Z"
      data: {bucket: media, name: "a+b.png", generation: "1772443800000001", size: "352"}
    expect: {concept: storage:event/object-version-superseded, relation: exactMatch}

  - name: Cloud Storage metadata
    event:
      specversion: "1.0"
      id: t-1
      source: //storage.googleapis.com/projects/_/buckets/media
      type: google.cloud.storage.object.v1.metadataUpdated
      time: "2026-03-02T09:30:00Z"
      data: {bucket: media, name: "a+b.png", generation: "1772443800000001", size: "352"}
    expect: {concept: storage:event/object-metadata-changed, relation: exactMatch}

  - name: Azure upload to a container called blobs
    event:
      specversion: "1.0"
      id: t-1
      source: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
      type: Microsoft.Storage.BlobCreated
      subject: /blobServices/default/containers/blobs/blobs/2026/blobs/a.png
      time: "2026-03-02T09:30:00Z"
      data: {api: PutBlockList, contentLength: 9}
    expect:
      concept: storage:event/object-created
      relation: exactMatch
      data: {provider: azure-blob, bucket: blobs, key: "2026/blobs/a.png", size: 9, time: "2026-03-02T09:30:00Z"}

  - name: an Azure copy may only have started
    event:
      specversion: "1.0"
      id: t-1
      source: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
      type: Microsoft.Storage.BlobCreated
      subject: /blobServices/default/containers/media/blobs/a.png
      time: "2026-03-02T09:30:00Z"
      data: {api: CopyBlob}
    expect: {concept: storage:event/object-created, relation: closeMatch}

  - name: SFTP opens a file
    event:
      specversion: "1.0"
      id: t-1
      source: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
      type: Microsoft.Storage.BlobCreated
      subject: /blobServices/default/containers/media/blobs/a.png
      time: "2026-03-02T09:30:00Z"
      data: {api: SftpCreate}
    expect: {reason: ignored_by_mapping}

  - name: an Azure API that is not known
    event:
      specversion: "1.0"
      id: t-1
      source: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
      type: Microsoft.Storage.BlobCreated
      subject: /blobServices/default/containers/media/blobs/a.png
      time: "2026-03-02T09:30:00Z"
      data: {api: PutSomethingNew}
    expect: {reason: semantic_mapping_missing}

  - name: an Azure deletion may be soft
    event:
      specversion: "1.0"
      id: t-1
      source: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
      type: Microsoft.Storage.BlobDeleted
      subject: /blobServices/default/containers/media/blobs/a.png
      time: "2026-03-02T09:30:00Z"
      data: {api: DeleteBlob}
    expect: {concept: storage:event/object-deleted, relation: closeMatch}

  - name: Data Lake commits a file
    wrap: event-grid
    event:
      - id: t-1
        topic: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
        subject: /blobServices/default/containers/media/blobs/a.png
        eventType: Microsoft.Storage.BlobCreated
        eventTime: "2026-03-02T09:30:00Z"
        data: {api: FlushWithClose, contentLength: 9}
    expect:
      concept: storage:event/object-created
      relation: exactMatch
      data: {provider: azure-blob, bucket: media, key: a.png, size: 9, time: "2026-03-02T09:30:00Z"}

  - name: Data Lake opens a file
    wrap: event-grid
    event:
      - id: t-1
        topic: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
        subject: /blobServices/default/containers/media/blobs/a.png
        eventType: Microsoft.Storage.BlobCreated
        eventTime: "2026-03-02T09:30:00Z"
        data: {api: CreateFile, contentLength: 0}
    expect: {reason: ignored_by_mapping}

  - name: a copy in Event Grid's envelope
    wrap: event-grid
    event:
      - id: t-1
        topic: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
        subject: /blobServices/default/containers/media/blobs/a.png
        eventType: Microsoft.Storage.BlobCreated
        eventTime: "2026-03-02T09:30:00Z"
        data: {api: CopyBlob}
    expect: {concept: storage:event/object-created, relation: closeMatch}

  - name: Azure change of tier
    wrap: event-grid
    event:
      - id: t-1
        topic: /subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/acme
        subject: /blobServices/default/containers/media/blobs/a.png
        eventType: Microsoft.Storage.BlobTierChanged
        eventTime: "2026-03-02T09:30:00Z"
        data: {api: SetBlobTier, accessTier: Cool}
    expect:
      concept: storage:event/object-tier-changed
      relation: exactMatch
      data: {provider: azure-blob, bucket: media, key: a.png, time: "2026-03-02T09:30:00Z", tier: Cool}
