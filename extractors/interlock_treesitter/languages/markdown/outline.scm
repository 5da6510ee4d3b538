(atx_heading
  [(atx_h1_marker) @rank.1 (atx_h2_marker) @rank.2 (atx_h3_marker) @rank.3 (atx_h4_marker) @rank.4 (atx_h5_marker) @rank.5 (atx_h6_marker) @rank.6]
  heading_content: (_) @name) @definition.heading @repeatable
(setext_heading heading_content: (_) @name [(setext_h1_underline) @rank.1 (setext_h2_underline) @rank.2]) @definition.heading @repeatable
