import type { JSX } from 'preact';
import { episodes } from '../api.js';
import { useLive } from '../live.js';
import { Empty, Loaded } from '../parts/notices.js';
import { Pager } from '../parts/pager.js';
import { useQuery, useTitle } from '../router.js';
import { filterOf, Filters } from './filters.js';
import { EpisodeTable } from './table.js';

export function EpisodesView(): JSX.Element {
  useTitle('Episodes');
  const query = useQuery();
  const live = useLive(`episodes?${query.toString()}`, (options) => episodes.list(filterOf(query), options), 1000);
  return (
    <>
      <div class="heading">
        <h1>Episodes</h1>
        <Filters />
      </div>
      <Loaded live={live}>
        {(page) => (
          <>
            <div class="card">
              {page.episodes.length > 0 ? (
                <EpisodeTable records={page.episodes} />
              ) : (
                <Nothing isFiltered={query.size > 0} />
              )}
            </div>
            <Pager next={page.next} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Nothing({ isFiltered }: { isFiltered: boolean }): JSX.Element {
  return isFiltered ? (
    <Empty title="No episode matches">
      <a href="/episodes">Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No episodes yet">
      Start one with <code>showrunner run episode.yaml</code>.
    </Empty>
  );
}
