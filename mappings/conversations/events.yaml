# What has happened to a conversation.
concepts:
  - id: msg:event/conversation-changed
    notation: event.conversation-changed
    kind: event
    status: stable
    labels: {en: conversation changed, es: conversación modificada, de: Unterhaltung geändert, ja: 会話が変更された}
    definition:
      en: A conversation's state, place or existence changed.
    examples: {en: [A thread is archived, A thread is moved]}
    hardNegatives: {en: [message sent, transcript downloaded]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
    provenance: {text: model-written}

  - id: msg:event/conversation-archived
    notation: event.conversation-archived
    kind: event
    status: stable
    labels: {en: conversation archived, es: conversación archivada, de: Unterhaltung archiviert, ja: 会話がアーカイブされた}
    definition:
      en: A conversation left the active view for every participant. Its content and retention are unchanged.
    expressions:
      en: [thread archived, chat archived]
      es: [hilo archivado, chat archivado]
      de: [Chat archiviert, Thread archiviert]
      ja: [スレッドがアーカイブされた, 会話をアーカイブしました]
    examples: {en: [A user archives a support thread]}
    hardNegatives: {en: [chat retained for legal hold, chat moved to cold storage, chat hidden by one member]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-deleted, msg:event/conversation-retained]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      archivedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
    provenance: {text: model-written}

  - id: msg:event/conversation-deleted
    notation: event.conversation-deleted
    kind: event
    status: stable
    labels: {en: conversation deleted, es: conversación eliminada, de: Unterhaltung gelöscht, ja: 会話が削除された}
    definition:
      en: A conversation's content was destroyed and cannot be restored.
    expressions:
      en: [thread deleted, chat permanently deleted]
      es: [conversación borrada, hilo eliminado]
      de: [Chat gelöscht, Thread gelöscht]
      ja: [スレッドが削除された, 会話を削除しました]
    examples: {en: [An owner empties a thread from the recycle bin]}
    hardNegatives: {en: [chat moved to the recycle bin, message deleted, participant removed]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-purged]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      deletedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
    provenance: {text: model-written}

  - id: msg:event/conversation-moved
    notation: event.conversation-moved
    kind: event
    status: stable
    labels: {en: conversation moved, es: conversación movida, de: Unterhaltung verschoben, ja: 会話が移動された}
    definition:
      en: A conversation is now in another folder, queue or channel. Its state, content and retention are unchanged.
    expressions:
      en: [thread moved, chat moved to another folder]
      es: [hilo movido, conversación trasladada]
      de: [Chat verschoben, Thread verschoben]
      ja: [スレッドが移動された, 会話を移動しました]
    examples: {en: [A thread goes from the sales queue to the billing queue]}
    hardNegatives: {en: [chat forwarded, chat assigned to another agent]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-archived]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      movedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
      folderId: {type: string, personal: true, concept: msg:property/folder-id, number: 3}
    provenance: {text: model-written}

  - id: msg:event/conversation-hidden
    notation: event.conversation-hidden
    kind: event
    status: stable
    labels: {en: conversation hidden, es: conversación ocultada, de: Unterhaltung ausgeblendet, ja: 会話が非表示にされた}
    definition:
      en: A conversation left one participant's view. Everyone else still sees it.
    expressions:
      en: [thread hidden, chat hidden by one member]
      es: [hilo ocultado, chat ocultado]
      de: [Chat ausgeblendet, Thread ausgeblendet]
      ja: [スレッドが非表示にされた, 会話を非表示にしました]
    examples: {en: [A member hides a group chat from her own sidebar]}
    hardNegatives: {en: [chat muted, participant left]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-archived, msg:event/conversation-deleted]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      hiddenAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
      participantId: {type: string, personal: true, concept: msg:property/participant-id, number: 3}
    provenance: {text: model-written}

  - id: msg:event/conversation-closed
    notation: event.conversation-closed
    kind: event
    status: stable
    labels: {en: conversation closed, es: conversación cerrada, de: Unterhaltung geschlossen, ja: 会話がクローズされた}
    definition:
      en: A conversation's matter was marked as finished. It stays visible, and a new message may reopen it.
    expressions:
      en: [thread closed, conversation resolved]
      es: [hilo cerrado, conversación resuelta]
      de: [Thread geschlossen, Unterhaltung erledigt]
      ja: [スレッドがクローズされた, 会話が解決済みになった]
    examples: {en: [An agent marks a thread as resolved]}
    hardNegatives: {en: [chat window closed, connection closed]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-archived, msg:event/conversation-frozen]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      closedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
    provenance: {text: model-written}

  - id: msg:event/conversation-retained
    notation: event.conversation-retained
    kind: event
    status: stable
    labels: {en: conversation retained, es: conversación retenida, de: Unterhaltung aufbewahrt, ja: 会話が保全された}
    definition:
      en: A conversation was placed under retention and cannot be deleted. It may still be in the active view.
    expressions:
      en: [chat retained for legal hold, legal hold applied]
      es: [retención legal aplicada]
      de: [Aufbewahrungspflicht gesetzt]
      ja: [訴訟ホールドが適用された]
    examples: {en: [Counsel places a thread under a legal hold]}
    hardNegatives: {en: [chat pinned, chat backed up, caller put on hold]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-archived, msg:event/conversation-frozen]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      retainedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
      retainUntil: {type: timestamp, concept: msg:property/retain-until, number: 3}
    provenance: {text: model-written}

  - id: msg:event/conversation-frozen
    notation: event.conversation-frozen
    kind: event
    status: stable
    labels: {en: conversation frozen, es: conversación congelada, de: Unterhaltung eingefroren, ja: 会話が凍結された}
    definition:
      en: A conversation became read-only. It stays visible and may still be deleted.
    expressions:
      en: [thread locked, chat made read-only]
      es: [hilo puesto en solo lectura]
      de: [Thread schreibgeschützt]
      ja: [スレッドがロックされた]
    examples: {en: [A moderator locks a heated thread]}
    hardNegatives: {en: [user blocked, chat snoozed]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-retained, msg:event/conversation-closed]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      frozenAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
    provenance: {text: model-written}

  - id: msg:event/conversation-exported
    notation: event.conversation-exported
    kind: event
    status: stable
    labels: {en: conversation exported, es: conversación exportada, de: Unterhaltung exportiert, ja: 会話がエクスポートされた}
    definition:
      en: A copy of a conversation's content left the system. The original is unchanged.
    expressions:
      en: [thread exported, transcript downloaded]
      es: [transcripción descargada]
      de: [Verlauf heruntergeladen]
      ja: [会話をエクスポートしました]
    examples: {en: [A customer downloads a transcript as a PDF]}
    hardNegatives: {en: [export requested, chat link shared]}
    semanticConstraints: {doesNotImply: [msg:event/conversation-moved, msg:event/conversation-deleted]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      exportedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
      location: {type: string, personal: true, concept: msg:property/export-location, number: 3}
    provenance: {text: model-written}

  - id: msg:event/conversation-purged
    notation: event.conversation-purged
    kind: event
    status: stable
    labels: {en: conversation purged, es: conversación purgada, de: Unterhaltung restlos getilgt, ja: 会話が完全消去された}
    definition:
      en: Every copy and trace of a conversation was destroyed, including backups, search indexes and metadata.
    expressions:
      en: [thread purged, every copy of the conversation erased]
      es: [todas las copias de la conversación borradas]
      de: [alle Kopien der Unterhaltung vernichtet]
      ja: [会話の全コピーが消去された]
    examples: {en: [An erasure request is fulfilled in the last backup]}
    hardNegatives: {en: [chat cache cleared, chat anonymized]}
    relations: {broader: [msg:event/conversation-deleted]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      purgedAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
    provenance: {text: model-written}

  - id: msg:event/conversation-restored
    notation: event.conversation-restored
    kind: event
    status: stable
    labels: {en: conversation restored, es: conversación restaurada, de: Unterhaltung wiederhergestellt, ja: 会話が復元された}
    definition:
      en: An archived conversation returned to the active view.
    expressions:
      en: [thread unarchived, conversation unarchived]
      es: [conversación desarchivada]
      de: [Archivierung aufgehoben]
      ja: [会話のアーカイブが解除された]
    examples: {en: [An agent unarchives a thread because the customer wrote again]}
    hardNegatives: {en: [chat recovered from a backup, ticket reopened]}
    relations: {broader: [msg:event/conversation-changed]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
      restoredAt: {type: timestamp, concept: msg:property/occurred-at, number: 2}
    provenance: {text: model-written}

  - id: msg:event/conversation-filed
    notation: event.conversation-filed
    kind: event
    status: deprecated
    labels: {en: conversation filed, es: conversación clasificada, de: Unterhaltung abgelegt, ja: 会話がファイルされた}
    definition:
      en: A conversation left the active view for every participant. Its content and retention are unchanged.
    relations: {supersededBy: msg:event/conversation-archived, exactMatch: [msg:event/conversation-archived]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
    provenance: {text: model-written}

  - id: msg:event/conversation-removed
    notation: event.conversation-removed
    kind: event
    status: deprecated
    labels: {en: conversation removed, es: conversación retirada, de: Unterhaltung entfernt, ja: 会話が取り除かれた}
    definition:
      en: A conversation was moved to a recycle bin or destroyed.
    relations: {supersededBy: msg:event/conversation-deleted, closeMatch: [msg:event/conversation-deleted]}
    contract: true
    properties:
      conversationId: {type: string, required: true, personal: false, concept: msg:property/conversation-id, number: 1}
    provenance: {text: model-written}
