; A script may drop a thing and create it again.
(create_table (object_reference name: (_) @name)) @definition.table @repeatable
[(create_view (object_reference name: (_) @name)) (create_materialized_view (object_reference name: (_) @name))] @definition.view @repeatable
(create_function (keyword_function) . (object_reference name: (_) @name)) @definition.function @repeatable
(create_type (object_reference name: (_) @name)) @definition.type @repeatable
(create_index column: (_) @name) @definition.index @repeatable
(create_trigger (keyword_trigger) . (object_reference name: (_) @name)) @definition.trigger @repeatable
(column_definitions (column_definition name: (_) @name) @definition.column)
