{# For a post-hook: statements that write the diff and its summary beside `target`. docs/dbt.md describes the arguments. #}
{% macro materialize(source, target, key=[], name=none, columns=[], exclude=[], where=none, tolerance={}) %}
  {% if not execute %}
    {% do return("") %}
  {% endif %}
  {% set dialect = whydiff.dialect() %}
  {% set limit = dialect.capabilities.max_name_bytes %}
  {% set stem = whydiff.fitted(name or target.identifier ~ "_diff", limit) %}
  {% set tables = [] %}
  {% for suffix in ["", "_summary", "_clusters"] %}
    {% do tables.append(target.incorporate(path={"identifier": whydiff.fitted(stem, limit - suffix | length) ~ suffix}, type="table")) %}
  {% endfor %}

  {# Clusters come from the binary alone, and those of an earlier diff would mislead. #}
  {% set statements = [] %}
  {% for table in tables %}
    {% do whydiff.refuse_foreign(table, [source, target]) %}
    {% do statements.append(dialect.writing.drop | replace("{table}", table | string)) %}
  {% endfor %}
  {% if source is none %}
    {% do log("whydiff: " ~ target ~ " has no production twin, so no diff was written", info=true) %}
    {% do return(statements | join(";\n")) %}
  {% endif %}

  {% set plan = whydiff.plan(source, target, key, columns, exclude, where, tolerance) %}
  {% if plan.unpaired %}
    {% do exceptions.warn("whydiff: " ~ target ~ ": not compared, being on one side alone: " ~ plan.unpaired | join(", ")) %}
  {% endif %}
  {% for table, query in [(tables[0], whydiff.sql_diff(plan)), (tables[1], whydiff.summary(plan, tables[0]))] %}
    {% set values = {"table": table | string, "query": query, "mark": whydiff.literal(whydiff.mark())} %}
    {% do statements.extend([whydiff.fill(dialect.writing.create_as, values), whydiff.fill(dialect.writing.mark, values)]) %}
  {% endfor %}
  {% do return(statements | join(";\n")) %}
{% endmacro %}

{% macro refuse_foreign(table, compared) %}
  {% set dialect = whydiff.dialect() %}
  {% set names = {"schema": whydiff.literal(table.schema), "table": whydiff.literal(table.identifier), "relation": table | string} %}
  {% if table | string in compared | map("string") | list %}
    {% do whydiff.refuse(table ~ " is being compared, and cannot be replaced; choose another name") %}
  {% endif %}
  {% set found = run_query(whydiff.fill(dialect.tables, names)).rows | map("list") | list %}
  {% if found and (dialect.ignores_case or found | selectattr(0, "eq", table.schema) | selectattr(1, "eq", table.identifier) | list) %}
    {% set marks = run_query(whydiff.fill(dialect.writing.read_mark, names)).rows %}
    {% if not marks or marks[0][0] != whydiff.mark() %}
      {% do whydiff.refuse(table ~ " exists, and this release of whydiff did not write it; choose another name") %}
    {% endif %}
    {% if "diff_run" in whydiff.columns(table) | map(attribute="name") | list %}
      {% do whydiff.refuse(table ~ " holds a history of runs; choose another name") %}
    {% endif %}
  {% endif %}
{% endmacro %}

{% macro summary(plan, table) %}
  {% set values = plan.columns | rejectattr("is_key") | list %}
  with totals as (
    select {{ whydiff.count(plan.source) }} as source_rows, {{ whydiff.count(plan.target) }} as target_rows
    {% for status in ["changed", "removed", "added"] %}
      , count(case when diff_status = '{{ status }}' then 1 end) as {{ status }}
    {% endfor %}
    {% for column in values %}
      , count(case when {{ column.names.differs }} then 1 end) as changed_{{ loop.index }}
    {% endfor %}
    from {{ table }}
  )
  select cast(null as text) as column_name, source_rows, target_rows, source_rows - changed - removed as unchanged, changed, removed, added
  from totals
  {% for column in values %}
  union all
  select {{ whydiff.literal(column.name) }}, null, null, source_rows - removed - changed_{{ loop.index }}, changed_{{ loop.index }}, null, null
  from totals
  {% endfor %}
{% endmacro %}
