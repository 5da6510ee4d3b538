(block_mapping_pair key: (_) @name) @definition.key
(flow_pair key: (_) @name) @definition.key
((block_mapping_pair key: (_) @_key) @repeatable (#eq? @_key "<<"))
(flow_sequence (flow_pair) @repeatable)
