# Each event is cut down to the fields that matter here.
tests:
  - name: GitHub pull request opened
    wrap: github
    event:
      headers: [X-GitHub-Event, pull_request]
      payload:
        action: opened
        number: 42
        pull_request: {created_at: "2026-03-02T09:30:00Z"}
        repository: {full_name: acme/shop}
    expect:
      concept: delivery:event/change-opened
      relation: exactMatch
      data: {provider: github, repository: acme/shop, changeId: "42", number: 42, time: "2026-03-02T09:30:00Z"}

  - name: GitHub pull request reopened
    wrap: github
    event:
      headers: [X-GitHub-Event, pull_request]
      payload: {action: reopened, number: 42, pull_request: {}, repository: {full_name: acme/shop}}
    expect: {concept: delivery:event/change-reopened, relation: exactMatch}

  - name: GitHub's closed may be a merge
    wrap: github
    event:
      headers: [X-GitHub-Event, pull_request]
      payload:
        action: closed
        number: 42
        pull_request: {merged: true, merged_at: "2026-03-02T09:30:00Z", merge_commit_sha: "9c1f0a7"}
        repository: {full_name: acme/shop}
    expect:
      concept: delivery:event/change-merged
      relation: exactMatch
      data:
        provider: github
        repository: acme/shop
        changeId: "42"
        number: 42
        time: "2026-03-02T09:30:00Z"
        commit: "9c1f0a7"

  - name: a merge commit does not make a merge
    wrap: github
    event:
      headers: [X-GitHub-Event, pull_request]
      payload:
        action: closed
        number: 42
        pull_request: {merged: false, closed_at: "2026-03-02T09:30:00Z", merge_commit_sha: "9c1f0a7"}
        repository: {full_name: acme/shop}
    expect:
      concept: delivery:event/change-abandoned
      relation: exactMatch
      data: {provider: github, repository: acme/shop, changeId: "42", number: 42, time: "2026-03-02T09:30:00Z"}

  - name: closed, without saying how
    wrap: github
    event:
      headers: [X-GitHub-Event, pull_request]
      payload:
        action: closed
        number: 42
        pull_request: {merge_commit_sha: "9c1f0a7"}
        repository: {full_name: acme/shop}
    expect: {reason: semantic_mapping_missing}

  - name: a closed issue is no change
    wrap: github
    event:
      headers: [X-GitHub-Event, issues]
      payload: {action: closed, issue: {number: 42}, repository: {full_name: acme/shop}}
    expect: {reason: semantic_mapping_missing}

  - name: GitHub run succeeded
    wrap: github
    event:
      headers: [X-GitHub-Event, workflow_run]
      payload:
        action: completed
        repository: {full_name: acme/shop}
        workflow_run: {id: 30433642, name: CI, conclusion: success}
    expect:
      concept: delivery:event/pipeline-succeeded
      relation: exactMatch
      data: {provider: github, repository: acme/shop, pipeline: CI, runId: "30433642"}

  - name: GitHub run timed out
    wrap: github
    event:
      headers: [X-GitHub-Event, workflow_run]
      payload:
        action: completed
        repository: {full_name: acme/shop}
        workflow_run: {id: 30433642, name: CI, conclusion: timed_out}
    expect: {concept: delivery:event/pipeline-failed, relation: exactMatch}

  - name: GitHub run cancelled
    wrap: github
    event:
      headers: [X-GitHub-Event, workflow_run]
      payload:
        action: completed
        repository: {full_name: acme/shop}
        workflow_run: {id: 30433642, name: CI, conclusion: cancelled}
    expect: {concept: delivery:event/pipeline-cancelled, relation: exactMatch}

  - name: a skipped run neither succeeded nor failed
    wrap: github
    event:
      headers: [X-GitHub-Event, workflow_run]
      payload:
        action: completed
        repository: {full_name: acme/shop}
        workflow_run: {id: 30433642, name: CI, conclusion: skipped}
    expect: {reason: semantic_mapping_missing}

  - name: GitHub's ping
    wrap: github
    event: {headers: [X-GitHub-Event, ping], payload: {zen: Keep it simple., hook_id: 1}}
    expect: {reason: ignored_by_mapping}

  - name: GitLab merge request opened, with an ISO time
    wrap: gitlab
    event:
      object_kind: merge_request
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 90817, iid: 42, action: open, updated_at: "2026-03-02T09:30:00.000Z"}
    expect:
      concept: delivery:event/change-opened
      relation: exactMatch
      data: {provider: gitlab, repository: acme/shop, changeId: "42", number: 42, time: "2026-03-02T09:30:00Z"}

  - name: GitLab merge request reopened, with a local time
    wrap: gitlab
    event:
      object_kind: merge_request
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 90817, iid: 42, action: reopen, updated_at: "2026-03-02 10:30:00 +0100"}
    expect:
      concept: delivery:event/change-reopened
      relation: exactMatch
      data: {provider: gitlab, repository: acme/shop, changeId: "42", number: 42, time: "2026-03-02T09:30:00Z"}

  - name: GitLab merge request opened, with an ISO time that has an offset
    wrap: gitlab
    event:
      object_kind: merge_request
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 90817, iid: 42, action: open, updated_at: "2026-03-02T10:30:00.123+01:00"}
    expect: {data: {time: "2026-03-02T09:30:00.123Z"}}

  - name: GitLab merge, at the time of the update
    wrap: gitlab
    event:
      object_kind: merge_request
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes:
        id: 90817
        iid: 42
        action: merge
        created_at: "2026-03-01 15:00:00 UTC"
        updated_at: "2026-03-02 09:30:00 UTC"
    expect:
      concept: delivery:event/change-merged
      relation: exactMatch
      data: {provider: gitlab, repository: acme/shop, changeId: "42", number: 42, time: "2026-03-02T09:30:00Z"}

  - name: GitLab's close is never a merge
    wrap: gitlab
    event:
      object_kind: merge_request
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 90817, iid: 42, action: close}
    expect: {concept: delivery:event/change-abandoned, relation: exactMatch}

  - name: an edit of a merged request is no second merge
    wrap: gitlab
    event:
      object_kind: merge_request
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 90817, iid: 42, action: update, state: merged}
    expect: {reason: semantic_mapping_missing}

  - name: GitLab pipeline succeeded
    wrap: gitlab
    event:
      object_kind: pipeline
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 31, iid: 3, status: success, ref: main, finished_at: "2026-03-02 09:30:00 UTC"}
    expect:
      concept: delivery:event/pipeline-succeeded
      relation: exactMatch
      data: {provider: gitlab, repository: acme/shop, runId: "31", ref: main, time: "2026-03-02T09:30:00Z"}

  - name: GitLab pipeline succeeded, with an ISO time whose offset has no colon
    wrap: gitlab
    event:
      object_kind: pipeline
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 31, iid: 3, status: success, ref: main, finished_at: "2025-03-09T08:15:42+0000"}
    expect: {data: {time: "2025-03-09T08:15:42Z"}}

  - name: GitLab pipeline failed
    wrap: gitlab
    event:
      object_kind: pipeline
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 31, status: failed}
    expect: {concept: delivery:event/pipeline-failed, relation: exactMatch}

  - name: GitLab pipeline cancelled
    wrap: gitlab
    event:
      object_kind: pipeline
      project: {path_with_namespace: acme/shop, web_url: "https://gitlab.example.com/acme/shop"}
      object_attributes: {id: 31, status: canceled}
    expect: {concept: delivery:event/pipeline-cancelled, relation: exactMatch}

  - name: CDEvents change of an early version, with no repository
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.change.created.0.1.2, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {}}
    expect:
      concept: delivery:event/change-opened
      relation: exactMatch
      data: {provider: cdevents, changeId: s-7, time: "2026-03-02T09:30:00Z"}

  - name: CDEvents merge
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.change.merged.0.3.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {repository: {id: acme/shop}}}
    expect:
      concept: delivery:event/change-merged
      relation: exactMatch
      data: {provider: cdevents, repository: acme/shop, changeId: s-7, time: "2026-03-02T09:30:00Z"}

  - name: CDEvents change abandoned
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.change.abandoned.0.2.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {}}
    expect: {concept: delivery:event/change-abandoned, relation: exactMatch}

  - name: a new major version needs a review
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.change.merged.1.0.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {}}
    expect: {reason: semantic_mapping_missing}

  - name: CDEvents run succeeded
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.pipelinerun.finished.0.2.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {outcome: success}}
    expect: {concept: delivery:event/pipeline-succeeded, relation: exactMatch}

  - name: CDEvents run failed
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.pipelinerun.finished.0.2.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {outcome: failure}}
    expect: {concept: delivery:event/pipeline-failed, relation: exactMatch}

  - name: CDEvents run ended in an error
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.pipelinerun.finished.0.3.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {outcome: error}}
    expect: {concept: delivery:event/pipeline-failed, relation: exactMatch}

  - name: an error may be a cancellation in earlier versions
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.pipelinerun.finished.0.2.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {outcome: error}}
    expect: {concept: delivery:event/pipeline-failed, relation: closeMatch}

  - name: CDEvents run cancelled
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.pipelinerun.finished.0.3.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {outcome: cancel}}
    expect: {concept: delivery:event/pipeline-cancelled, relation: exactMatch}

  - name: finished, without an outcome
    wrap: cdevents
    event:
      context: {id: t-1, source: /ci, type: dev.cdevents.pipelinerun.finished.0.3.0, timestamp: "2026-03-02T09:30:00Z"}
      subject: {id: s-7, content: {}}
    expect: {reason: semantic_mapping_missing}

  - name: Tekton run succeeded with skipped tasks
    event:
      specversion: "1.0"
      id: t-1
      source: /apis/tekton.dev/v1/namespaces/ci/pipelineruns/build-x1
      type: dev.tekton.event.pipelinerun.successful.v1
      data:
        pipelineRun:
          metadata: {name: build-x1, labels: {tekton.dev/pipeline: build}}
          status: {completionTime: "2026-03-02T09:30:00Z", conditions: [{type: Succeeded, reason: Completed}]}
    expect:
      concept: delivery:event/pipeline-succeeded
      relation: exactMatch
      data: {provider: tekton, pipeline: build, runId: build-x1, time: "2026-03-02T09:30:00Z"}

  - name: Tekton run timed out
    event:
      specversion: "1.0"
      id: t-1
      source: /apis/tekton.dev/v1/namespaces/ci/pipelineruns/build-x1
      type: dev.tekton.event.pipelinerun.failed.v1
      data:
        pipelineRun:
          metadata: {name: build-x1, labels: {tekton.dev/pipeline: build}}
          status: {completionTime: "2026-03-02T09:30:00Z", conditions: [{type: Succeeded, reason: PipelineRunTimeout}]}
    expect: {concept: delivery:event/pipeline-failed, relation: exactMatch}

  - name: Tekton's failed may be a cancellation
    event:
      specversion: "1.0"
      id: t-1
      source: /apis/tekton.dev/v1/namespaces/ci/pipelineruns/build-x1
      type: dev.tekton.event.pipelinerun.failed.v1
      data:
        pipelineRun:
          metadata: {name: build-x1, labels: {tekton.dev/pipeline: build}}
          status: {completionTime: "2026-03-02T09:30:00Z", conditions: [{type: Succeeded, reason: Cancelled}]}
    expect: {concept: delivery:event/pipeline-cancelled, relation: exactMatch}

  - name: a Tekton reason that is not known
    event:
      specversion: "1.0"
      id: t-1
      source: /apis/tekton.dev/v1/namespaces/ci/pipelineruns/build-x1
      type: dev.tekton.event.pipelinerun.failed.v1
      data:
        pipelineRun:
          metadata: {name: build-x1, labels: {tekton.dev/pipeline: build}}
          status: {completionTime: "2026-03-02T09:30:00Z", conditions: [{type: Succeeded, reason: Preempted}]}
    expect: {reason: semantic_mapping_missing}

  - name: CodeBuild succeeded
    wrap: eventbridge
    event:
      source: aws.codebuild
      detail-type: CodeBuild Build State Change
      detail: {build-status: SUCCEEDED, project-name: shop}
    expect: {concept: delivery:event/pipeline-succeeded, relation: closeMatch}

  - name: CodeBuild failed
    wrap: eventbridge
    event:
      source: aws.codebuild
      detail-type: CodeBuild Build State Change
      detail: {build-status: FAILED, project-name: shop}
    expect: {concept: delivery:event/pipeline-failed, relation: closeMatch}

  - name: CodeBuild stopped
    wrap: eventbridge
    event:
      source: aws.codebuild
      detail-type: CodeBuild Build State Change
      detail: {build-status: STOPPED, project-name: shop}
    expect: {concept: delivery:event/pipeline-cancelled, relation: closeMatch}

  - name: Cloud Build succeeded
    event:
      specversion: "1.0"
      id: t-1
      source: //cloudbuild.googleapis.com/projects/acme
      type: google.cloud.cloudbuild.build.v1.statusChanged
      data: {status: SUCCESS}
    expect: {concept: delivery:event/pipeline-succeeded, relation: closeMatch}

  - name: Cloud Build failed, with its status as a number
    event:
      specversion: "1.0"
      id: t-1
      source: //cloudbuild.googleapis.com/projects/acme
      type: google.cloud.cloudbuild.build.v1.statusChanged
      data: {status: 4}
    expect: {concept: delivery:event/pipeline-failed, relation: closeMatch}

  - name: Cloud Build cancelled
    event:
      specversion: "1.0"
      id: t-1
      source: //cloudbuild.googleapis.com/projects/acme
      type: google.cloud.cloudbuild.build.v1.statusChanged
      data: {status: CANCELLED}
    expect: {concept: delivery:event/pipeline-cancelled, relation: closeMatch}
