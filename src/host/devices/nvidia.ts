import { MIB, unreadable, type DeviceProcess, type Reading, type Vendor } from './vendor.js';

/** Browsers and Windows' shell are `C+G`, and so is a simulator. These tell them apart. */
const DESKTOP_MAX_BYTES = 1024 * MIB;
const SIMULATOR = /^(python|kit(\.exe)?$|isaac|carla|unreal|blender)/i;

interface Memory {
  total?: string;
  used?: string;
}
interface ProcessInfo {
  pid?: string;
  type?: string;
  process_name?: string;
  used_memory?: string;
}
interface Gpu {
  product_name?: string;
  uuid?: string;
  pci?: { pci_bus_id?: string };
  fb_memory_usage?: Memory;
  mig_devices?: { mig_device?: { fb_memory_usage?: Memory }[] };
  processes?: string | { process_info?: ProcessInfo[] };
}
interface Log {
  driver_version?: string;
  kmd_version?: string;
  gpu?: Gpu[];
}

export const nvidia: Vendor = {
  tool: 'nvidia-smi',
  absence: /^exit code (6|9|12)\b|couldn't communicate with the NVIDIA driver|No devices were found/i,
  read: async (run) => parseNvidia(await run('-q', '-x')),
};

async function parseNvidia(output: string): Promise<Reading[]> {
  const start = output.indexOf('<nvidia_smi_log>');
  if (start < 0 || !output.includes('</nvidia_smi_log>')) throw unreadable(output);
  const { XMLParser } = await import('fast-xml-parser');
  const parser = new XMLParser({
    parseTagValue: false,
    isArray: (tag) => ['gpu', 'process_info', 'mig_device'].includes(tag),
  });
  const xml = output
    .slice(start)
    // Nine tenths of the text, and of no use here.
    .replace(/<supported_clocks>.*?<\/supported_clocks>/gs, '')
    // Old drivers print a command line as it is, markup included.
    .replace(/(?<=<process_name>).*(?=<\/process_name>)/g, (name) => name.replaceAll('<', '&lt;'));
  const log = (parser.parse(xml) as { nvidia_smi_log: Log }).nvidia_smi_log;
  const driver = [log.driver_version, log.kmd_version].find((version) => /^\d/.test(version ?? ''));
  const busOf = (gpu: Gpu): string => gpu.pci?.pci_bus_id?.toUpperCase() ?? '';
  // CUDA_DEVICE_ORDER=PCI_BUS_ID counts in this order.
  return (log.gpu ?? [])
    .sort((a, b) => Number(busOf(a) > busOf(b)) - Number(busOf(a) < busOf(b)))
    .map((gpu, index) => {
      const uuid = gpu.uuid?.startsWith('GPU-') ? gpu.uuid : undefined;
      const listed = typeof gpu.processes === 'object' ? (gpu.processes.process_info ?? []) : [];
      const usedBytes = bytesOf(gpu.fb_memory_usage?.used) ?? migUsedBytes(gpu);
      return {
        device: { index, vendor: 'nvidia', model: gpu.product_name ?? 'NVIDIA GPU', uuid, driver },
        key: uuid ?? (busOf(gpu) || `index-${index}`),
        memoryBytes: bytesOf(gpu.fb_memory_usage?.total),
        usedBytes,
        processes: listed.map(processOf),
        fault: usedBytes === undefined ? faultOf(gpu) : undefined,
      };
    });
}

/** A GPU that shares the system's memory reports none of its own, and is judged by its processes alone. */
function faultOf({ fb_memory_usage: memory, processes }: Gpu): string | undefined {
  const listsProcesses = processes === '' || typeof processes === 'object';
  if (listsProcesses && /N\/A|Not Supported/i.test(memory?.used ?? '')) return undefined;
  return `nvidia-smi gives its memory as "${memory?.used ?? ''}"`;
}

function migUsedBytes(gpu: Gpu): number | undefined {
  const parts = (gpu.mig_devices?.mig_device ?? []).flatMap((mig) => bytesOf(mig.fb_memory_usage?.used) ?? []);
  return parts.length > 0 ? parts.reduce((sum, bytes) => sum + bytes) : undefined;
}

function processOf({ pid, type, process_name: commandLine = '', used_memory: memory }: ProcessInfo): DeviceProcess {
  // Only the program: someone else's arguments do not belong in our status.
  const name = /[^/\\]*$/.exec(commandLine.split(/ [-/]/)[0] ?? '')?.[0] ?? '';
  const bytes = bytesOf(memory);
  const simulates = (bytes ?? 0) > DESKTOP_MAX_BYTES || SIMULATOR.test(name);
  return { pid: Number(pid), name, bytes, computes: type === 'C+G' ? simulates : type !== 'G' };
}

function bytesOf(text = ''): number | undefined {
  const amount = /^(\d+) ?Mi?B$/.exec(text)?.[1];
  return amount === undefined ? undefined : Number(amount) * MIB;
}
