{{ config(materialized='view') }}

select shop * 100 + number as line, name from {{ ref('customer_names') }}
