#include "store/postgres/schema.h"

#include <absl/strings/numbers.h>

namespace perigee::postgres {
namespace {

constexpr int kSchemaVersion = 1;

constexpr const char* kSchema[] = {
    "CREATE TABLE perigee_format (version int4 NOT NULL)",

    // The free space lets a row's next version stay on its page, which spares the indexes.
    R"(CREATE TABLE perigee_records (
         revision int8 NOT NULL,
         expires int8 NOT NULL,
         id bytea PRIMARY KEY,
         stored bytea NOT NULL
       ) WITH (fillfactor = 70))",
    "CREATE INDEX perigee_records_expires ON perigee_records (expires) WHERE expires <> 0",

    // A queue for each contended key. The first whose time has not run out holds the key.
    R"(CREATE UNLOGGED TABLE perigee_reservations (
         id bytea,
         replica int8,
         since timestamptz NOT NULL,
         until timestamptz NOT NULL,
         PRIMARY KEY (id, replica)
       ))",
    R"(CREATE FUNCTION perigee_holder(wanted bytea) RETURNS int8 LANGUAGE plpgsql AS $$
       BEGIN
         RETURN (SELECT replica FROM perigee_reservations
                 WHERE id = wanted AND until > clock_timestamp() ORDER BY since, replica LIMIT 1);
       END $$)",
    R"(CREATE FUNCTION perigee_reserve(wanted bytea, me int8, millis int8) RETURNS bool
       LANGUAGE plpgsql AS $$
       BEGIN
         PERFORM pg_advisory_xact_lock(hashtext('perigee'), hashtext(wanted::text));
         INSERT INTO perigee_reservations AS r
         VALUES (wanted, me, clock_timestamp(), clock_timestamp() + millis * interval '1 ms')
         ON CONFLICT (id, replica) DO UPDATE SET until = excluded.until,
           since = CASE WHEN r.until > excluded.since THEN r.since ELSE excluded.since END;
         RETURN coalesce(perigee_holder(wanted), me) = me;
       END $$)",

    // The arrays have an element for each write, in the order of `ids`. A revision of 0 is an
    // absent record. It returns the positions, from 1, of the writes whose conditions failed.
    //
    // It cannot deadlock. Locking waits for other locks, in order. Inserting waits for other
    // inserts, in order, and for changes, but not for locks. Changing waits for nothing.
    R"(CREATE FUNCTION perigee_commit(ids bytea[], befores int8[], afters int8[], expiries int8[],
                                      bodies bytea[], teams int8[], now int8, me int8)
       RETURNS SETOF int8 LANGUAGE plpgsql AS $$
       DECLARE
         nowhere CONSTANT tid := '(0,0)';
         contended CONSTANT bool := EXISTS (SELECT FROM perigee_reservations);
         lost bool[] := array_fill(false, ARRAY[cardinality(ids)]);
         places tid[];
         failed int8[];
         beaten int8[] := '{}';
         inserted bytea[];
         i int8;
       BEGIN
         SELECT array_agg(coalesce(r.place, nowhere) ORDER BY w.n),
                coalesce(array_agg(w.n) FILTER (
                  WHERE coalesce(r.revision, 0) <> w.before OR
                        (contended AND w.after <> w.before AND perigee_holder(w.id) <> me)), '{}')
         INTO places, failed
         FROM unnest(ids, befores, afters) WITH ORDINALITY w(id, before, after, n)
         LEFT JOIN LATERAL (
           SELECT ctid AS place, CASE WHEN expires = 0 OR expires > now THEN revision END AS revision
           FROM perigee_records WHERE id = w.id FOR UPDATE) r ON true;
         FOREACH i IN ARRAY failed LOOP lost[teams[i]] := true; END LOOP;

         IF nowhere = ANY (places) THEN
           WITH fresh AS (
             SELECT * FROM unnest(ids, afters, expiries, bodies, teams, places)
               WITH ORDINALITY w(id, after, expires, body, team, place, n)
             WHERE place = nowhere AND NOT lost[team]
           ), made AS (
             INSERT INTO perigee_records SELECT after, expires, id, body FROM fresh ORDER BY n
             ON CONFLICT DO NOTHING RETURNING id
           )
           SELECT coalesce(array_agg(n) FILTER (WHERE NOT won), '{}'),
                  array_agg(id) FILTER (WHERE won)
           INTO beaten, inserted
           FROM (SELECT id, max(n) AS n, count(*) = 2 AS won
                 FROM (SELECT id, n FROM fresh UNION ALL SELECT id, 0 FROM made) tried
                 GROUP BY id) outcome;
           IF beaten <> '{}' THEN
             FOREACH i IN ARRAY beaten LOOP lost[teams[i]] := true; END LOOP;
             DELETE FROM perigee_records WHERE id = ANY (ARRAY(
               SELECT id FROM unnest(ids, teams) w(id, team) WHERE lost[team]
               INTERSECT SELECT unnest(inserted)));
           END IF;
         END IF;

         UPDATE perigee_records r SET revision = w.after, expires = w.expires, stored = w.body
         FROM unnest(places, befores, afters, expiries, bodies, teams)
           w(place, before, after, expires, body, team)
         WHERE r.ctid = w.place AND w.place <> nowhere AND w.after NOT IN (0, w.before)
           AND NOT lost[w.team];
         IF 0 = ANY (afters) THEN
           DELETE FROM perigee_records WHERE ctid = ANY (ARRAY(
             SELECT place FROM unnest(places, afters, teams) w(place, after, team)
             WHERE after = 0 AND NOT lost[team]));
         END IF;
         IF contended THEN
           DELETE FROM perigee_reservations WHERE replica = me AND id = ANY (ARRAY(
             SELECT id FROM unnest(ids, teams) w(id, team) WHERE NOT lost[team]));
         END IF;
         RETURN QUERY SELECT unnest(failed || beaten);
       END $$)",
};

absl::Status CreateSchemaOnce(sql::Connection& connection) {
  const sql::Statement look[] = {
      {"BEGIN"},
      {"SELECT pg_advisory_xact_lock(hashtext('perigee_format'))"},
      {"SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = "
       "'perigee_format'"}};
  std::vector<sql::Rows> results;
  RETURN_IF_ERROR(connection.RunAll(look, results));
  if (results.back().empty()) {
    for (const char* text : kSchema) RETURN_IF_ERROR(connection.Run({text}).status());
    RETURN_IF_ERROR(
        connection.Run({"INSERT INTO perigee_format VALUES ($1)", {Value::Int(kSchemaVersion)}})
            .status());
  }
  return connection.Run({"COMMIT"}).status();
}

}  // namespace

absl::Status CreateSchema(sql::Connection& connection) {
  const absl::Status status = CreateSchemaOnce(connection);
  if (!status.ok()) connection.RollBack();
  return WithContext(status, "cannot create Perigee's tables");
}

absl::Status UseSchema(sql::Connection& connection) {
  // Plans are kept for the connection's life, so they must not suit a table that is small for now.
  // With synchronous_commit = local, commits would not wait for a synchronous standby.
  ASSIGN_OR_RETURN(const sql::Rows rows, connection.Run({R"(
      SELECT (SELECT max(version) FROM perigee_format),
             set_config('plan_cache_mode', 'force_generic_plan', false),
             set_config('enable_seqscan', 'off', false),
             set_config('enable_bitmapscan', 'off', false),
             set_config('enable_hashjoin', 'off', false),
             set_config('enable_mergejoin', 'off', false),
             set_config('jit', 'off', false),
             set_config('synchronous_commit',
                        replace(current_setting('synchronous_commit'), 'local', 'on'), false))"}));
  int version = 0;
  if (!absl::SimpleAtoi(std::string(rows.At(0, 0).value_or("")), &version) || version < 1) {
    return Error(kDataCorrupt, "the table perigee_format holds no version");
  }
  if (version > kSchemaVersion) {
    return Error(kFormatTooNew, "the data has format {}; this release reads up to {}", version,
                 kSchemaVersion);
  }
  return absl::OkStatus();
}

}  // namespace perigee::postgres
