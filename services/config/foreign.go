package config

import "strings"

// The keys of an openclaw.json, as of 2026.9 and earlier, that have no bearing on commands.
// They are listed by name so that a misspelt or misplaced key of ours is still refused. The old
// sections that could hold exec settings (agent, routing, tools.bash) are left out on purpose.

func (document) ForeignKeys() []string {
	return strings.Fields(`$schema accessGroups acp attachments audio auth bindings bridge
		broadcast browser canvasHost cli cloudWorkers commands cron desktop diagnostics discovery env
		hooks identity logging mcp media memory messages meta models nodeHost plugins proxy secrets
		security session surfaces talk telemetry transcripts tts ui update web wizard
		worktreeAcceleration worktreeRoot`)
}

func (gatewaySection) ForeignKeys() []string {
	return strings.Fields(`allowRealIpFallback auth bind channelHealthCheckMinutes
		channelMaxRestartsPerHour channelStaleEventThresholdMinutes cliAgents controlUi customBindHost
		handshakeTimeoutMs http mode port portals publicOrigin push reload remote tailscale
		terminal tls trustedProxies webchat`)
}

func (toolsSection) ForeignKeys() []string {
	return strings.Fields(`agentToAgent codeMode experimental github links loopDetection media message
		openclaw sessions sessions_spawn swarm toolSearch updatePlan web`)
}

// An $include here can only hide folders, which allows less.
func (skillsSection) ForeignKeys() []string {
	return strings.Fields(`$include allowBundled entries install limits workshop`)
}

func (skillsLoad) ForeignKeys() []string {
	return strings.Fields(`$include allowSymlinkTargets watch watchDebounceMs`)
}

func (agentsSection) ForeignKeys() []string { return []string{"ownership"} }

const foreignAgentKeys = `bootstrapMaxChars bootstrapTotalMaxChars contextInjection contextLimits
	contextTokens cwd decisionModel embeddedAgent embeddedPi experimental fastModeDefault heartbeat
	humanDelay memorySearch model modelPolicy models params reasoningDefault skills subagents
	systemPromptOverride thinkingDefault toolProgressDetail typingMode utilityModel verboseDefault `

func (agentDefaults) ForeignKeys() []string {
	return strings.Fields(foreignAgentKeys + `authInheritance blockStreamingBreak blockStreamingChunk
		blockStreamingCoalesce blockStreamingDefault bootstrapPromptTruncationWarning cliBackends
		compaction contextPruning elevatedDefault envelopeElapsed envelopeTimestamp envelopeTimezone
		imageGenerationModel imageMaxDimensionPx imageModel imageQuality llm maxConcurrent mediaMaxMb
		mediaModels modelSelectionScope musicGenerationModel pdfMaxBytesMb pdfMaxMb pdfMaxPages pdfModel
		repoRoot sessionStore silentReply skipBootstrap skipOptionalBootstrapFiles startupContext
		systemAgent timeFormat timeoutSeconds typingIntervalSeconds userTimezone videoGenerationModel
		voiceModel`)
}

func (agentEntry) ForeignKeys() []string {
	return strings.Fields(foreignAgentKeys + `agentDir default description groupChat identity memory
		name nativeRuntimeConsent runtime skillsLimits tts`)
}

func (sandboxSection) ForeignKeys() []string {
	return strings.Fields(`browser perSession sessionToolsVisibility ssh workspaceRoot`)
}

func (pruneSection) ForeignKeys() []string { return []string{"maxAgeDays"} }
