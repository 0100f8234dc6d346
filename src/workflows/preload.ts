// Runs once, before any workflow. The SDK captures and source-maps a stack trace for every promise that a workflow
// makes, which costs more than all else in a workflow task. Activity summaries say where an episode is, so go without.
Error.stackTraceLimit = 0;
