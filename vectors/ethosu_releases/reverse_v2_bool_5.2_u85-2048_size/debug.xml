<?xml version='1.0' encoding='UTF-8'?>
<debug source="./source">
<table name="perf_debug">
<![CDATA[
"id","ifm_shape_n","ifm_shape_h","ifm_shape_w","ifm_shape_c","ifm2_shape_n","ifm2_shape_h","ifm2_shape_w","ifm2_shape_c","ofm_shape_n","ofm_shape_h","ofm_shape_w","ofm_shape_c","ifm_slice_n","ifm_slice_h","ifm_slice_w","ifm_slice_c","ifm2_slice_n","ifm2_slice_h","ifm2_slice_w","ifm2_slice_c","ofm_slice_n","ofm_slice_h","ofm_slice_w","ofm_slice_c","ifm_offset_n","ifm_offset_h","ifm_offset_w","ifm_offset_c","ifm2_offset_n","ifm2_offset_h","ifm2_offset_w","ifm2_offset_c","ofm_offset_n","ofm_offset_h","ofm_offset_w","ofm_offset_c","ifm_strides_n","ifm_strides_h","ifm_strides_w","ifm_strides_c","ifm2_strides_n","ifm2_strides_h","ifm2_strides_w","ifm2_strides_c","ofm_strides_n","ofm_strides_h","ofm_strides_w","ofm_strides_c","ifm_stripe_n","ifm_stripe_h","ifm_stripe_w","ifm_stripe_c","ifm2_stripe_n","ifm2_stripe_h","ifm2_stripe_w","ifm2_stripe_c","ofm_stripe_n","ofm_stripe_h","ofm_stripe_w","ofm_stripe_c","ifm_memory","ifm2_memory","ofm_memory","ifm_format","ifm2_format","ofm_format","ifm_dtype","ifm2_dtype","ofm_dtype","ifm_pre_buffering","ifm2_pre_buffering","ifm_buffering","ifm2_buffering","transpose_type","reverse_type","time_index","cascade","weight_format","weight_dtype","weight_total_bytes","weight_max_range_bytes","weight_sub_streams","weight_distinct","weight_zero","scales_dtype","scales_total_bytes","scales_max_range_bytes","ofm_depth_slices","weight_pre_buffer","weight_buffering","weight_transfer_cycles","est_op_cycles_without_buffering","est_op_cycles_with_buffering","est_ifm_read_cycles","est_weight_read_cycles","kernel_depth_multiplier","kernel_padding_T","kernel_padding_B","kernel_padding_L","kernel_padding_R","kernel_padding_N","kernel_padding_F","kernel_size_x","kernel_size_y","kernel_size_z","kernel_dilation_x","kernel_dilation_y","kernel_dilation_z","kernel_stride_x","kernel_stride_y","kernel_stride_z","Sram_read_efficiency","Sram_write_efficiency","SramLut_ac","SramLut_read","SramLut_write","SramFeatureMap_ac","SramFeatureMap_read","SramFeatureMap_write","SramWeights_ac","SramWeights_read","SramWeights_write","SramScales_ac","SramScales_read","SramScales_write","lutram_read_efficiency","lutram_write_efficiency","lutramLut_ac","lutramLut_read","lutramLut_write","lutramFeatureMap_ac","lutramFeatureMap_read","lutramFeatureMap_write","lutramWeights_ac","lutramWeights_read","lutramWeights_write","lutramScales_ac","lutramScales_read","lutramScales_write","Dram_read_efficiency","Dram_write_efficiency","DramLut_ac","DramLut_read","DramLut_write","DramFeatureMap_ac","DramFeatureMap_read","DramFeatureMap_write","DramWeights_ac","DramWeights_read","DramWeights_write","DramScales_ac","DramScales_read","DramScales_write"
12,1,1,1,35,1,1,1,1,1,1,1,35,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,35,1,1,1,1,1,1,1,35,"Dram","Dram","Sram","NHWC","NHWC","NHWC","Bool8","Bool8","Bool8",0,0,"None","None","None","None",0,0,"","","","","","","","","","","0|35","","","",2,2,505,0,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"1.000000","0.250000","","","",6,0,140,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","0.376344","1.000000","","","",14,93,0,0,0,0,0,0,0
16,1,7,5,1,0,0,0,0,1,7,5,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,7,5,1,0,0,0,0,1,7,5,1,"Sram","","Sram","NHWC","","NHWC","Bool8","","Bool8",0,"","None","","None","C",2,0,"","","","","","","","","","","0|1","","","",876,876,505,0,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"0.250000","0.250000","","","",8,140,140,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","","","","","","","","","",""
18,1,1,1,35,1,1,1,1,1,1,1,35,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,35,1,1,1,1,1,1,1,35,"Sram","Dram","Dram","NHWC","NHWC","NHWC","Bool8","Bool8","Bool8",0,0,"None","None","None","None",4,0,"","","","","","","","","","","0|35","","","",2,2,505,0,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"0.760870","1.000000","","","",2,46,0,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","0.125000","","","",26,0,280,0,0,0,0,0,0
]]>
</table>
<table name="perf">
<![CDATA[
"id","source_id","optimised_id","operator","name","staging_usage","op_cycles","npu_cycles","mac_count","Sram_ac","lutram_ac","Dram_ac"
12,0,7,"NotEqual","<unnamed>_int8",48,14,2,0,6,0,14
16,1,6,"Reverse","<unnamed>_int8",96,152,152,35,8,0,0
18,0,5,"And","<unnamed>",48,26,2,0,2,0,26
]]>
</table>
<table name="perf_debug_main">
<![CDATA[
"id","mac_cycles","ao_cycles","cmd_cycles","traversal","ifm_block_n","ifm_block_h","ifm_block_w","ifm_block_c","ofm_block_n","ofm_block_h","ofm_block_w","ofm_block_c","ofm_ublock_n","ofm_ublock_h","ofm_ublock_w","ofm_ublock_c"
12,"",2,1,"DepthFirst",1,2,170,48,1,2,170,48,1,2,2,64
16,66,66,16,"DepthFirst",1,8,8,16,1,8,8,16,1,4,4,16
18,"",2,1,"DepthFirst",1,2,170,48,1,2,170,48,1,2,2,64
]]>
</table>
<table name="perf_debug_conn">
<![CDATA[
"id","input_op_id","input_index"
12,"-1",0
12,11,1
16,12,0
18,16,0
18,8,1
"-2",18,0
]]>
</table>
<table name="tensors">
<![CDATA[
"id","data_type","memory","usage","start_time","end_time","start_address","end_address","size","format","name"
0,"Bool8","Dram","OpLocal",0,1,"0x0","0x30","0x30","NHWC","<unnamed>"
2,"Bool8","Dram","OpLocal",4,7,"0x0","0x30","0x30","NHWC","<unnamed>"
9,"Bool8","Sram","OpLocal",0,3,"0x0","0x30","0x30","NHWC","<unnamed>_int8"
6,"Bool8","Sram","OpLocal",2,5,"0x30","0x60","0x30","NHWC","<unnamed>_int8"
]]>
</table>
<table name="cmdstream">
<![CDATA[
"id"
1
]]>
</table>
<table name="queue">
<![CDATA[
"offset","cmdstream_id","optimised_id","scheduled_id"
324,1,7,12
460,1,6,16
584,1,5,18
]]>
</table>
<table name="group">
<![CDATA[
"id","group_id"
]]>
</table>
<table name="perf_debug_wd">
<![CDATA[
"id","wd_cycles"
]]>
</table>
<table name="optimised">
<![CDATA[
"id","source_id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d"
1,1,"Reverse",1,1,5,7,1
2,1,"Reverse",1,1,5,7,1
3,0,"And",1,1,5,7,1
4,0,"NotEqual",1,1,5,7,1
5,0,"And",1,1,5,7,1
6,1,"Reverse",1,1,5,7,1
7,0,"NotEqual",1,1,5,7,1
]]>
</table>
<table name="source">
<![CDATA[
"id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d","ext_key"
1,"ReverseV2",1,1,5,7,1,0
]]>
</table>
</debug>
