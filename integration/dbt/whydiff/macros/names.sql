{# A relation's columns, finding them by name, and naming those of the diff. #}

{% macro dialect() %}
  {% if adapter.type() not in whydiff.adapters() %}
    {% do whydiff.refuse("the adapter " ~ adapter.type() ~ " is not one of " ~ whydiff.adapters() | join(", ")) %}
  {% endif %}
  {% do return(whydiff["dialect_" ~ adapter.type()]()) %}
{% endmacro %}

{# The rows of one of the dialect's queries about a relation. #}
{% macro catalog(query, relation) %}
  {% set schema = relation.include(identifier=false) | string %}
  {% set names = {
    "schema": whydiff.literal(whydiff.stored(relation, "schema")), "table": whydiff.literal(whydiff.stored(relation, "identifier")),
    "relation": relation | string, "in_schema": schema ~ ".", "from_schema": "from " ~ schema,
    "catalog": "null", "in_catalog": "",
  } %}
  {% do return(run_query(whydiff.fill(query, names)).rows | map("list") | list) %}
{% endmacro %}

{# A part of a relation's name, as the catalog has it. #}
{% macro stored(relation, part) %}
  {% do return(relation[part] if relation.quote_policy[part] else whydiff.own_name(relation[part])) %}
{% endmacro %}

{# Each column's name, its type, and the dialect's rule for that type. #}
{% macro columns(relation) %}
  {% set dialect = whydiff.dialect() %}
  {% set is_elsewhere = dialect.capabilities.has_catalogs and "{in_schema}" not in dialect.columns
    and (relation.database or "") | lower != (target.database or "") | lower %}
  {% set rows = [] if is_elsewhere or not dialect.columns else whydiff.catalog(dialect.columns, relation) %}
  {% for column in ([] if rows else adapter.get_columns_in_relation(relation)) %}
    {% do rows.append([column.name, none, column.data_type]) %}
  {% endfor %}
  {% set columns = [] %}
  {% for row in rows %}
    {% set rules = [] %}
    {% for rule in dialect.types if modules.re.search(rule.match, row[2] | lower) %}
      {% do rules.append(rule) %}
    {% endfor %}
    {% do columns.append({"name": row[0], "class": row[2], "rule": rules[0]}) %}
  {% endfor %}
  {% do return(columns) %}
{% endmacro %}

{# By the same name, and then by the same name in another case. #}
{% macro pair_up(sources, targets) %}
  {% set names = sources | map(attribute="name") | list %}
  {% set pairs = [] %}
  {% for source in sources %}
    {% set found = targets | selectattr("name", "eq", source.name) | list %}
    {% set alike = [] %}
    {% for target in targets if not found and target.name not in names and target.name | lower == source.name | lower %}
      {% do alike.append(target) %}
    {% endfor %}
    {% if alike | length > 1 or (alike and alike[0] in pairs | map(attribute="target") | list) %}
      {% do whydiff.refuse("the column " ~ source.name ~ " is ambiguous") %}
    {% endif %}
    {% for target in found + alike %}
      {% do pairs.append({"source": source, "target": target}) %}
    {% endfor %}
  {% endfor %}
  {% set removed = names | reject("in", pairs | map(attribute="source.name") | list) | list %}
  {% set added = targets | map(attribute="name") | reject("in", pairs | map(attribute="target.name") | list) | list %}
  {% do return({"pairs": pairs, "unpaired": removed + added}) %}
{% endmacro %}

{# A name, else that name in another case, else a glob. With an `argument` to blame, no match is an error. #}
{% macro matching(pattern, names, argument=none) %}
  {% set glob = modules.re.escape(pattern) | replace("\\*", ".*") | replace("\\?", ".") %}
  {% set found = [pattern] if pattern in names else [] %}
  {% for name in names if pattern not in names and modules.re.fullmatch(glob, name, modules.re.IGNORECASE) %}
    {% do found.append(name) %}
  {% endfor %}
  {% if argument and not found %}
    {% do whydiff.refuse(argument ~ ": no column matches `" ~ pattern ~ "`; the choices are " ~ names | join(", ")) %}
  {% endif %}
  {% do return(found) %}
{% endmacro %}

{% macro chosen(names, wanted, unwanted) %}
  {% set kept, dropped = [], [] %}
  {% for pattern in wanted %}
    {% do kept.extend(whydiff.matching(pattern, names, "columns")) %}
  {% endfor %}
  {% for pattern in unwanted %}
    {% do dropped.extend(whydiff.matching(pattern, names)) %}
  {% endfor %}
  {% do return((kept or names) | reject("in", dropped) | list) %}
{% endmacro %}

{# A name that would clash with an earlier one gets underscores until it does not. It is added to `taken`. #}
{% macro stem(name, is_key, taken, keys) %}
  {% set room = whydiff.dialect().capabilities.max_name_bytes - (0 if is_key else "_differs" | length) %}
  {% set stem = whydiff.fitted(name, room) %}
  {% set folded = stem | lower %}
  {% set names = [folded] if is_key else [folded ~ "_source", folded ~ "_target", folded ~ "_differs"] %}
  {% if folded in keys or names | select("in", taken) | list %}
    {% do return(whydiff.stem(name ~ "_", is_key, taken, keys)) %}
  {% endif %}
  {% do taken.extend(names) %}
  {% do return(stem) %}
{% endmacro %}

{% macro fitted(name, max_bytes) %}
  {% set bytes = name.encode("utf-8") %}
  {% do return(name if bytes | length <= max_bytes else bytes[:max_bytes - 9].decode("utf-8", "ignore") ~ "_" ~ local_md5(name)[:8]) %}
{% endmacro %}

{% macro as_list(value) %}
  {% do return([value] if value is string else value or []) %}
{% endmacro %}

{% macro quoted(name) %}
  {% set quoting = whydiff.dialect().quoting %}
  {% set quote = quoting.identifier %}
  {% do return(quote ~ whydiff.escaped(name, quoting.name_escapes or [[quote, quote ~ quote]]) ~ quote) %}
{% endmacro %}

{% macro literal(text) %}
  {% set quoting = whydiff.dialect().quoting %}
  {% do return(quoting.text_prefix ~ "'" ~ whydiff.escaped(text, quoting.text_escapes) ~ "'") %}
{% endmacro %}

{% macro escaped(text, escapes) %}
  {% do return(whydiff.escaped(text | replace(escapes[0][0], escapes[0][1]), escapes[1:]) if escapes else text) %}
{% endmacro %}

{# The spelling that needs no quotes. #}
{% macro own_name(name) %}
  {% set is_folded = whydiff.dialect().quoting.folds_to_upper and modules.re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) %}
  {% do return(name | upper if is_folded else name) %}
{% endmacro %}

{# Replaces each {name} in one pass, so that braces in the values stay as they are. #}
{% macro fill(snippet, values) %}
  {% set parts = [] %}
  {% for part in modules.re.split("[{](" ~ values | join("|") ~ ")[}]", snippet) %}
    {% do parts.append(values[part] if loop.index is even else part) %}
  {% endfor %}
  {% do return(parts | join) %}
{% endmacro %}
