{# Generated from dialects/ and templates/. To renew it: INSTA_UPDATE=always scripts/cargo test --lib dbt_package #}

{% macro dialects() %}
{% set null = none %}
{% do return({
  "duckdb": {
    "capabilities": {
      "hash_join": true,
      "full_join": true,
      "strict_types": true,
      "in_process": true,
      "max_select_columns": 100000,
      "max_list_items": 50000,
      "max_table_columns": 100000,
      "max_name_bytes": 4096
    },
    "expressions": {
      "join_fields": {
        "open": "concat_ws('|', ",
        "separator": ", ",
        "close": ")"
      },
      "with_length": "strlen({v}) || ':' || {v}",
      "as_bytes": "encode({v})",
      "bits60": "('0x' || substr({v}, 1, 15))::bigint",
      "sum_digests": "sum({v})",
      "to_float": "{v}::double",
      "quick_hash": "hash({v})",
      "canonical": null,
      "condense": "md5({v})",
      "ascending": "{v} nulls first",
      "text_to_float": "try_cast({v} as double)",
      "spread": "cross join",
      "fence": ""
    },
    "tolerance": {
      "numbers": [
        {
          "cast": "case when regexp_full_match({v}, '-?[0-9]{1,12}([.][0-9]{1,18})?') then ({v})::decimal(38, 18) end",
          "distance": "abs({s} - {t})",
          "absolute": "{amount}",
          "relative": "abs({s}) * {amount}"
        },
        {
          "cast": "case when regexp_full_match({v}, '-?[0-9]{1,30}([.][0-9]+)?') then ({v})::double end",
          "distance": "abs({s} - {t}) + (abs({s}) + abs({t})) * 1e-14",
          "absolute": "{amount}",
          "relative": "abs({s}) * {amount}"
        }
      ],
      "moment": "case when regexp_full_match({v}, '[0-9-]{10}( [0-9:]{8}([.][0-9]{1,6})?)?') then try_cast({v} as timestamp) end",
      "within": "abs(epoch_us({t}) - epoch_us({s})) <= {amount}"
    },
    "types": [
      {
        "match": "^decimal",
        "family": "decimal",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "number": "regexp_replace(regexp_replace({v}::varchar, '^(-?)[.]', '\\10.'), '([.][0-9]*[1-9])0+$|[.]0+$', '\\1')"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^double$",
        "family": "float64",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "number": "case when {v} = 0 then '0' when isnan({v}) then 'NaN' else regexp_replace({v}::varchar, '[.]0$', '') end"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^float$",
        "family": "float32",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "number": "case when {v} = 0 then '0' when isnan({v}) then 'NaN' else regexp_replace({v}::varchar, '[.]0$', '') end"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^date$",
        "family": "date",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "timestamp": "({v}::varchar || case when isfinite({v}) then ' 00:00:00' else '' end)",
          "date": "{v}::varchar"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^timestamp with time zone$",
        "family": "instant",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "timestamp": "case when isfinite({v}) then make_timestamp(epoch_us({v}))::varchar else {v}::varchar end"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^timestamp(_s|_ms|_ns)?$",
        "family": "timestamp",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "timestamp": "{v}::varchar"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^time$",
        "family": "time",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "time": "{v}::varchar"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^varchar$",
        "family": "text",
        "select": null,
        "read": "{v}",
        "reads_bytes": false,
        "forms": {
          "number": "regexp_replace({v}, '^(-?(?:0|[1-9][0-9]*))(?:([.][0-9]*[1-9])0*|[.]0*)$', '\\1\\2')",
          "timestamp": "case when regexp_full_match({v}, '[0-9]{4}-[0-9]{2}-[0-9]{2}([ T]([01][0-9]|2[0-3])[0-9:]{3,6}([.][0-9]{1,6})?Z?)?') then coalesce(try_cast({v} as timestamp)::varchar, {v}) else {v} end"
        },
        "loose": true,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^(struct|map|union|tuple)\\(|\\]$|^variant$",
        "family": "json",
        "select": null,
        "read": "to_json({v})::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^u?(tinyint|smallint|integer)$|^bigint$",
        "family": "integer",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "number": "{v}::varchar"
        },
        "loose": false,
        "native": "any",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^(ubigint|u?hugeint|bignum)$",
        "family": "integer",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "number": "{v}::varchar"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^decimal",
        "family": "decimal",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^double$",
        "family": "float64",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^float$",
        "family": "float32",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^boolean$",
        "family": "boolean",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "number": "{v}::int::varchar"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^date$",
        "family": "date",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^timestamp(tz_ns| with time zone)$",
        "family": "instant",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": "{v}::timestamp"
      },
      {
        "match": "^timestamp(_s|_ms|_ns)?$",
        "family": "timestamp",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^time(_ns| with time zone)?$",
        "family": "time",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^interval$",
        "family": "interval",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^uuid$",
        "family": "uuid",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {
          "uuid": "{v}::varchar"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^blob$",
        "family": "binary",
        "select": null,
        "read": "('\\x' || lower(hex({v})))",
        "reads_bytes": false,
        "forms": {
          "binary": "('\\x' || lower(hex({v})))"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^bit$",
        "family": "bits",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^json$",
        "family": "json",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "",
        "family": "text",
        "select": null,
        "read": "{v}::varchar",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      }
    ],
    "writing": {
      "begin": [
        "begin"
      ],
      "commit": "commit",
      "lock": null,
      "has_transactional_ddl": true,
      "default_schema": "select current_schema()",
      "create": "create table {table} ({columns})",
      "create_as": "create table {table} as\n{query}",
      "mark": "comment on table {table} is {mark}",
      "read_mark": "select comment from duckdb_tables() where database_name = current_database() and schema_name = {schema} and table_name = {table}",
      "drop": "drop table if exists {table}",
      "rename": "alter table {table} rename to {name}",
      "rename_all": null,
      "bytes": "unhex('{v}')",
      "max_digits": 38,
      "max_scale": 38,
      "has_special_floats": true
    },
    "columns": "select column_name, column_type, column_type, 0 from (describe select * from {relation})",
    "tables": "select table_schema, table_name, if(table_type = 'VIEW', 'view', 'table') from information_schema.tables\nwhere table_catalog = current_database() and lower(table_schema) = lower(coalesce({schema}, current_schema()))\n  and ({table} is null or lower(table_name) = lower({table}))\norder by 1, 2\n",
    "ignores_case": true,
    "quote": "\""
  },
  "postgres": {
    "capabilities": {
      "hash_join": true,
      "full_join": true,
      "strict_types": true,
      "in_process": false,
      "max_select_columns": 1664,
      "max_list_items": 20000,
      "max_table_columns": 1600,
      "max_name_bytes": 63
    },
    "expressions": {
      "join_fields": {
        "open": "concat_ws('|', ",
        "separator": ", ",
        "close": ")"
      },
      "with_length": "octet_length({v}) || ':' || {v}",
      "as_bytes": "({v}) collate \"C\"",
      "bits60": "('x' || substr({v}, 1, 15))::bit(60)::bigint",
      "sum_digests": "sum({v})",
      "to_float": "{v}::float8",
      "quick_hash": null,
      "canonical": null,
      "condense": "md5({v})",
      "ascending": "{v} nulls first",
      "text_to_float": "case when {v} ~ '^-?[0-9]+([.][0-9]+)?$' and length({v}) < 99 then ({v})::float8 end",
      "spread": "cross join",
      "fence": "offset 0"
    },
    "tolerance": {
      "numbers": [
        {
          "cast": "substring({v} from '^-?[0-9]+(?:[.][0-9]+)?(?=$|#)')::numeric",
          "distance": "abs({s} - {t})",
          "absolute": "{amount}",
          "relative": "abs({s}) * {amount}"
        }
      ],
      "moment": "case when {v} ~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9:]{8}([.][0-9]{1,6})?)?$' then ({v})::timestamp end",
      "within": "{t} - {s} between interval '-{amount} microseconds' and interval '{amount} microseconds'"
    },
    "types": [
      {
        "match": "^double precision$",
        "family": "float64",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "case when {v} in ('NaN', 'Infinity', '-Infinity') then {v}::text when abs({v}) >= 1e300 then 'd' || encode(float8send({v}), 'hex') else {v}::text::numeric::text || case when {v}::text::float8 = {v} then '' else '#' || encode(float8send({v}), 'hex') end end"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^real$",
        "family": "float32",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "case when {v} in ('NaN', 'Infinity', '-Infinity') then {v}::text when abs({v}) >= 16777216 then 'r' || encode(float4send({v}), 'hex') else {v}::text::numeric::text || case when {v}::text::real = {v} then '' else '#' || encode(float4send({v}), 'hex') end end"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^date$",
        "family": "date",
        "select": null,
        "read": "(to_json({v}) #>> '{}')",
        "reads_bytes": false,
        "forms": {
          "timestamp": "replace(to_json({v}::timestamp) #>> '{}', 'T', ' ')",
          "date": "(to_json({v}) #>> '{}')"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^timestamp(\\(\\d\\))? without time zone$",
        "family": "timestamp",
        "select": null,
        "read": "replace(to_json({v}) #>> '{}', 'T', ' ')",
        "reads_bytes": false,
        "forms": {
          "timestamp": "replace(to_json({v}) #>> '{}', 'T', ' ')"
        },
        "loose": false,
        "native": "any",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^timestamp(\\(\\d\\))? with time zone$",
        "family": "instant",
        "select": null,
        "read": "replace(to_json({v} at time zone 'UTC') #>> '{}', 'T', ' ')",
        "reads_bytes": false,
        "forms": {
          "timestamp": "replace(to_json({v} at time zone 'UTC') #>> '{}', 'T', ' ')"
        },
        "loose": false,
        "native": "any",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^(smallint|integer|bigint)$",
        "family": "integer",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "{v}::text"
        },
        "loose": false,
        "native": "any",
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^numeric(\\(.*\\))?$",
        "family": "decimal",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "trim_scale({v})::text"
        },
        "loose": false,
        "native": "any",
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^oid$",
        "family": "integer",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "{v}::text"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": "{v}::bigint"
      },
      {
        "match": "^money$",
        "family": "decimal",
        "select": null,
        "read": "{v}::numeric::text",
        "reads_bytes": false,
        "forms": {
          "number": "trim_scale({v}::numeric)::text"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": "{v}::numeric"
      },
      {
        "match": "^double precision$",
        "family": "float64",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "case when abs({v}) >= 1e-4 and abs({v}) < 1e15 then {v}::text when abs({v}) < 1e15 or {v} in ('NaN', 'Infinity', '-Infinity') then {v}::text::numeric::text else 'd' || {v}::text end"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^real$",
        "family": "float32",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "case when abs({v}) < 16777216 or {v} in ('NaN', 'Infinity', '-Infinity') then {v}::text::numeric::text else 'r' || {v}::text end"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^boolean$",
        "family": "boolean",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "number": "{v}::int::text"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^date$",
        "family": "date",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "timestamp": "{v}::timestamp::text",
          "date": "{v}::text"
        },
        "loose": false,
        "native": "same",
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^timestamp(\\(\\d\\))? without time zone$",
        "family": "timestamp",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "timestamp": "{v}::text"
        },
        "loose": false,
        "native": "any",
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^timestamp(\\(\\d\\))? with time zone$",
        "family": "instant",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "timestamp": "({v} at time zone 'UTC')::text"
        },
        "loose": false,
        "native": "any",
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^time(\\(\\d\\))? without time zone$",
        "family": "time",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "time": "{v}::text"
        },
        "loose": false,
        "native": "any",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^time(\\(\\d\\))? with time zone$",
        "family": "time",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^interval($|[ (])[^\\[]*$",
        "family": "interval",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^uuid$",
        "family": "uuid",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "binary": "('\\x' || replace({v}::text, '-', ''))",
          "uuid": "{v}::text"
        },
        "loose": false,
        "native": "same",
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^bytea$",
        "family": "binary",
        "select": null,
        "read": "('\\x' || encode({v}, 'hex'))",
        "reads_bytes": false,
        "forms": {
          "binary": "('\\x' || encode({v}, 'hex'))"
        },
        "loose": false,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^\"?bit\"?( varying)?(\\(\\d+\\))?$",
        "family": "bits",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^jsonb$",
        "family": "json",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {
          "json": "{v}::text"
        },
        "loose": true,
        "native": "same",
        "lookup": null,
        "refer": null
      },
      {
        "match": "^json$",
        "family": "json",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "\\[\\]$|^record$",
        "family": "json",
        "select": "to_json({v})",
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^xml$",
        "family": "xml",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": null
      },
      {
        "match": "^(character|bpchar)(\\(\\d+\\))?$",
        "family": "padded_text",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^(text|character varying(\\(\\d+\\))?)$",
        "family": "text",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": "{v}",
        "refer": null
      },
      {
        "match": "^inet$",
        "family": "text",
        "select": null,
        "read": "abbrev({v})",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": "abbrev({v})"
      },
      {
        "match": "",
        "family": "text",
        "select": null,
        "read": "{v}::text",
        "reads_bytes": false,
        "forms": {},
        "loose": false,
        "native": null,
        "lookup": null,
        "refer": "{v}::text"
      }
    ],
    "writing": {
      "begin": [
        "begin isolation level repeatable read;\nset local timezone = 'UTC';\nset local datestyle = 'ISO';\nset local intervalstyle = 'postgres';\nset local extra_float_digits = 3;\nset local standard_conforming_strings = on;\nset local jit = off;\nset local work_mem = '64MB'\n"
      ],
      "commit": "commit",
      "lock": null,
      "has_transactional_ddl": true,
      "default_schema": "select current_schema()",
      "create": "create table {table} ({columns})",
      "create_as": "create table {table} as\n{query}",
      "mark": "comment on table {table} is {mark}",
      "read_mark": "select obj_description(format('%I.%I', {schema}, {table})::regclass, 'pg_class')",
      "drop": "drop table if exists {table}",
      "rename": "alter table {table} rename to {name}",
      "rename_all": null,
      "bytes": "decode('{v}', 'hex')",
      "max_digits": 1000,
      "max_scale": 1000,
      "has_special_floats": true
    },
    "columns": "with recursive bases as (\n  select a.attnum, a.attname, a.attnotnull and c.relkind <> 'f' as required,\n         format_type(a.atttypid, a.atttypmod) as declared, a.atttypid as type, a.atttypmod as modifier\n  from pg_attribute a join pg_class c on c.oid = a.attrelid\n  where a.attrelid = format('%I.%I', {schema}, {table})::regclass and a.attnum > 0 and not a.attisdropped\n  union all\n  select b.attnum, b.attname, b.required, b.declared, t.typbasetype, t.typtypmod\n  from bases b join pg_type t on t.oid = b.type and t.typtype = 'd'\n)\nselect b.attname, b.declared,\n       case t.typtype when 'c' then 'record' else format_type(b.type, b.modifier) end,\n       b.required::int,\n       case when a.attidentity <> '' then 'nextval()' when a.attgenerated = '' then pg_get_expr(d.adbin, d.adrelid) end\nfrom bases b join pg_type t on t.oid = b.type and t.typtype <> 'd'\njoin pg_attribute a on a.attrelid = format('%I.%I', {schema}, {table})::regclass and a.attnum = b.attnum\nleft join pg_attrdef d on d.adrelid = a.attrelid and d.adnum = a.attnum\norder by b.attnum\n",
    "tables": "select n.nspname, c.relname, case when c.relispartition then 'part' when c.relkind in ('r', 'p') then 'table' else 'view' end\nfrom pg_class c join pg_namespace n on n.oid = c.relnamespace\nwhere c.relkind in ('r', 'v', 'm', 'p', 'f')\n  and case when {schema}::text is null\n      then pg_table_is_visible(c.oid) and n.nspname not in ('pg_catalog', 'information_schema')\n      else lower(n.nspname) = lower({schema}) end\n  and ({table}::text is null or lower(c.relname) = lower({table}))\norder by 1, 2\n",
    "ignores_case": false,
    "quote": "\""
  }
}) %}
{% endmacro %}

{# What a column of the first family is compared as, against one of the second. #}
{% macro domains() %}
{% do return({
  "text": {"text":"text","padded_text":"text","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"text","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"uuid","binary":"binary","json":"json","xml":"xml"},
  "padded_text": {"text":"text","padded_text":"text","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"text","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"uuid","binary":"binary","json":"json","xml":"xml"},
  "boolean": {"text":"number","padded_text":"number","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"number","date":"number","timestamp":"number","instant":"number","time":"number","interval":"number","uuid":"number","binary":"binary","json":"number","xml":"number"},
  "integer": {"text":"number","padded_text":"number","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"number","date":"number","timestamp":"number","instant":"number","time":"number","interval":"number","uuid":"number","binary":"binary","json":"number","xml":"number"},
  "decimal": {"text":"number","padded_text":"number","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"number","date":"number","timestamp":"number","instant":"number","time":"number","interval":"number","uuid":"number","binary":"binary","json":"number","xml":"number"},
  "float32": {"text":"number","padded_text":"number","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"number","date":"number","timestamp":"number","instant":"number","time":"number","interval":"number","uuid":"number","binary":"binary","json":"number","xml":"number"},
  "float64": {"text":"number","padded_text":"number","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"number","date":"number","timestamp":"number","instant":"number","time":"number","interval":"number","uuid":"number","binary":"binary","json":"number","xml":"number"},
  "bits": {"text":"text","padded_text":"text","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"text","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"uuid","binary":"binary","json":"json","xml":"xml"},
  "date": {"text":"timestamp","padded_text":"timestamp","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"timestamp","date":"date","timestamp":"timestamp","instant":"timestamp","time":"timestamp","interval":"timestamp","uuid":"timestamp","binary":"binary","json":"timestamp","xml":"timestamp"},
  "timestamp": {"text":"timestamp","padded_text":"timestamp","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"timestamp","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"timestamp","interval":"timestamp","uuid":"timestamp","binary":"binary","json":"timestamp","xml":"timestamp"},
  "instant": {"text":"timestamp","padded_text":"timestamp","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"timestamp","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"timestamp","interval":"timestamp","uuid":"timestamp","binary":"binary","json":"timestamp","xml":"timestamp"},
  "time": {"text":"time","padded_text":"time","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"time","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"time","binary":"binary","json":"time","xml":"time"},
  "interval": {"text":"interval","padded_text":"interval","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"interval","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"interval","interval":"interval","uuid":"interval","binary":"binary","json":"interval","xml":"interval"},
  "uuid": {"text":"uuid","padded_text":"uuid","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"uuid","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"uuid","binary":"binary","json":"uuid","xml":"uuid"},
  "binary": {"text":"binary","padded_text":"binary","boolean":"binary","integer":"binary","decimal":"binary","float32":"binary","float64":"binary","bits":"binary","date":"binary","timestamp":"binary","instant":"binary","time":"binary","interval":"binary","uuid":"binary","binary":"binary","json":"binary","xml":"binary"},
  "json": {"text":"json","padded_text":"json","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"json","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"uuid","binary":"binary","json":"json","xml":"json"},
  "xml": {"text":"xml","padded_text":"xml","boolean":"number","integer":"number","decimal":"number","float32":"number","float64":"number","bits":"xml","date":"timestamp","timestamp":"timestamp","instant":"timestamp","time":"time","interval":"interval","uuid":"uuid","binary":"binary","json":"json","xml":"xml"}
}) %}
{% endmacro %}

{% macro mark() %}written by whydiff, format 1{% endmacro %}
