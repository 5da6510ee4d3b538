(pair . (_) @name) @definition.key
(table . (_) @name) @definition.table
(table_array_element . (_) @name) @definition.table @repeatable @element
