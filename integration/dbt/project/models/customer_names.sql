{{ config(materialized='ephemeral') }}

select shop, number, name from {{ ref('customers') }}
