# Debian rather than Alpine: Temporal's worker library needs glibc.
FROM node:20.20.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:20.20.0-bookworm-slim
# That library takes its authorities from the system, and the slim image has none.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
ENV NODE_ENV=production SHOWRUNNER_HOME=/var/lib/showrunner
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/sdk sdk
# A new named volume takes its owner and mode from this folder.
RUN install -d -o node -g node -m 700 "$SHOWRUNNER_HOME" && ln -s /app/dist/cli/main.js /usr/local/bin/showrunner
USER node
EXPOSE 7700 7701
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["serve", "--listen=0.0.0.0"]
