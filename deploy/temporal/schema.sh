#!/bin/sh
# Creates or upgrades Temporal's two PostgreSQL databases. Runs before every start of the server.
# The tool reads SQL_HOST, SQL_USER and SQL_PASSWORD, which keeps the password off its command line.
set -eu

prepare() {
  tool="temporal-sql-tool --plugin postgres12 --port 5432 --db $1"
  $tool create
  $tool setup-schema -v 0.0
  $tool update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

prepare temporal temporal
prepare temporal_visibility visibility
