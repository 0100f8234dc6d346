// Shell completion, generated from the program. What it does not know is left to the shell, which offers files.
import type { Command } from 'commander';

interface Word {
  word: string;
  description: string;
}

interface Place {
  /** Such as `showrunner hosts drain`. */
  path: string;
  words: Word[];
  /** `values` is absent for a switch, and empty where any value will do. */
  options: (Word & { values?: readonly string[] })[];
}

const GENERATORS = { bash, zsh, fish, powershell };

export type Shell = keyof typeof GENERATORS;

export function completionScript(program: Command, shell: Shell): string {
  return GENERATORS[shell](placesOf(program, program.name()));
}

function placesOf(command: Command, path: string): Place[] {
  const help = command.createHelp();
  const children = help.visibleCommands(command).filter((child) => child.name() !== 'help');
  const choices = command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices);
  const words = [
    ...children.map((child) => ({ word: child.name(), description: child.description() })),
    ...choices.map((word) => ({ word, description: word })),
  ];
  const options = help
    .visibleOptions(command)
    .flatMap(({ long, short, description, required, argChoices = [] }) =>
      [long, short].flatMap((word) => (word ? [{ word, description, values: required ? argChoices : undefined }] : [])),
    );
  return [{ path, words, options }, ...children.flatMap((child) => placesOf(child, `${path} ${child.name()}`))];
}

function posix(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Bash and zsh share this part. It reads `typed`, `previous` and `current`, and fills `offers`. */
function chooseOffers(places: Place[], spell: (word: Word) => string): string {
  const list = (words: Word[]): string => `offers=(${words.map((word) => posix(spell(word))).join(' ')})`;
  const valueCases = places.flatMap(({ path, options }) =>
    options.flatMap(({ word, values }) =>
      values ? [`'${path}:${word}') ${list(values.map((value) => ({ word: value, description: value })))} ;;`] : [],
    ),
  );
  const wordCases = places.map(
    ({ path, words, options }) =>
      `'${path}:'*) if [[ $current == -* ]]; then ${list(options)}; else ${list(words)}; fi ;;`,
  );
  return `  local place=showrunner word
  for word in "\${typed[@]}"; do
    case "$place $word" in
      ${places.map(({ path }) => `'${path}'`).join('|')}) place="$place $word" ;;
      *' --') place=none ;;
    esac
  done
  case "$place:$previous" in
    ${[...valueCases, ...wordCases].join('\n    ')}
  esac`;
}

function bash(places: Place[]): string {
  return `_showrunner() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]}
  local typed=("\${COMP_WORDS[@]:1:COMP_CWORD-1}") offers=()
${chooseOffers(places, ({ word }) => word)}
  COMPREPLY=($(compgen -W "\${offers[*]}" -- "$current"))
}
complete -o default -F _showrunner showrunner`;
}

function zsh(places: Place[]): string {
  return `_showrunner() {
  local current=\${words[CURRENT]} previous=\${words[CURRENT-1]}
  local -a typed offers
  typed=("\${(@)words[2,CURRENT-1]}")
${chooseOffers(places, ({ word, description }) => `${word}:${description}`)}
  if (( \${#offers} )); then _describe showrunner offers; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _showrunner showrunner`;
}

function fish(places: Place[]): string {
  const quote = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const lines = places.flatMap(({ path, words, options }) => {
    const here = `complete -c showrunner -n '__showrunner_at ${path}'`;
    return [
      ...words.map(({ word, description }) => `${here} -f -a ${word} -d ${quote(description)}`),
      ...options.map(({ word, description, values }) => {
        const value = values?.length ? ` -x -a '${values.join(' ')}'` : values ? ' -r' : '';
        return `${here} ${word.startsWith('--') ? '-l' : '-s'} ${word.replace(/^-+/, '')}${value} -d ${quote(description)}`;
      }),
    ];
  });
  return `function __showrunner_at
  set -l place showrunner
  for word in (commandline -opc)[2..]
    contains -- "$place $word" ${places.map(({ path }) => quote(path)).join(' ')}; and set place "$place $word"
  end
  test "$place" = "$argv"
end
${lines.join('\n')}`;
}

function powershell(places: Place[]): string {
  const entry = (key: string, words: readonly string[]): string =>
    `'${key}' = @(${words.map((word) => `'${word}'`).join(', ')})`;
  const entries = places.flatMap(({ path, words, options }) => [
    entry(
      path,
      [...words, ...options].map(({ word }) => word),
    ),
    ...options.flatMap(({ word, values }) => (values ? [entry(`${path}:${word}`, values)] : [])),
  ]);
  return `Register-ArgumentCompleter -Native -CommandName showrunner -ScriptBlock {
  param($current, $line, $cursor)
  $offers = @{
    ${entries.join('\n    ')}
  }
  $place = 'showrunner'
  $previous = ''
  foreach ($element in $line.CommandElements | Select-Object -Skip 1) {
    if ($element.Extent.EndOffset -ge $cursor) { break }
    $previous = $element.Extent.Text
    if ($offers.ContainsKey("$place $previous")) { $place = "$place $previous" }
  }
  if ($offers.ContainsKey("\${place}:$previous")) { $place = "\${place}:$previous" }
  $offers[$place] | Where-Object { $_.StartsWith($current) -and $_.StartsWith('-') -eq $current.StartsWith('-') }
}`;
}
