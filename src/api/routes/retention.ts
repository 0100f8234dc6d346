import type { Http } from '../http.js';
import type { ApiServices } from '../services.js';

export function retentionRoutes(_http: Http, _services: ApiServices): void {}
