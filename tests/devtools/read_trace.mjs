// Prints the lanes and durations that Chrome DevTools finds in a trace, as JSON.
import {analyzeTrace} from '@paulirish/trace_engine/analyze-trace.mjs';

const {parsedTrace} = await analyzeTrace(process.argv[2]);
const read = {lanes: [], durations_ns: {}};
for (const {threads} of parsedTrace.data.Renderer.processes.values()) {
  for (const {name: lane, entries} of threads.values()) {
    read.lanes.push(lane);
    for (const {name, dur} of entries) {
      (read.durations_ns[name] ??= []).push(Math.round(dur * 1000));
    }
  }
}
console.log(JSON.stringify(read));
