import type { JSX } from 'preact';
import { formatDuration } from '../../domain/units.js';
import { now } from '../api.js';
import { useShared } from '../shared.js';

/** Without `to`, it counts on. */
export function Elapsed({ from, to }: { from: string; to?: string | null }): JSX.Element {
  return to ? <>{formatDuration(Math.max(0, Date.parse(to) - Date.parse(from)))}</> : <Counting from={from} />;
}

export function Ago({ at }: { at: string }): JSX.Element {
  const date = new Date(at);
  const minutes = Math.floor((useShared(now) - date.getTime()) / 60_000);
  return (
    <time dateTime={at} title={date.toString()}>
      {minutes < 1 && 'just now'}
      {minutes >= 1 && minutes < 60 && `${minutes}m ago`}
      {minutes >= 60 && minutes < 1440 && `${Math.floor(minutes / 60)}h ago`}
      {minutes >= 1440 && date.toLocaleDateString(undefined, { dateStyle: 'medium' })}
    </time>
  );
}

export function dateText(at: string): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
}

function Counting({ from }: { from: string }): JSX.Element {
  const seconds = Math.floor((useShared(now) - Date.parse(from)) / 1000);
  return <>{seconds < 1 ? '0s' : formatDuration(seconds * 1000)}</>;
}
