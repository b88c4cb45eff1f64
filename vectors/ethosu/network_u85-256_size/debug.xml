<?xml version='1.0' encoding='UTF-8'?>
<debug source="./source">
<table name="perf_debug">
<![CDATA[
"id","ifm_shape_n","ifm_shape_h","ifm_shape_w","ifm_shape_c","ifm2_shape_n","ifm2_shape_h","ifm2_shape_w","ifm2_shape_c","ofm_shape_n","ofm_shape_h","ofm_shape_w","ofm_shape_c","ifm_slice_n","ifm_slice_h","ifm_slice_w","ifm_slice_c","ifm2_slice_n","ifm2_slice_h","ifm2_slice_w","ifm2_slice_c","ofm_slice_n","ofm_slice_h","ofm_slice_w","ofm_slice_c","ifm_offset_n","ifm_offset_h","ifm_offset_w","ifm_offset_c","ifm2_offset_n","ifm2_offset_h","ifm2_offset_w","ifm2_offset_c","ofm_offset_n","ofm_offset_h","ofm_offset_w","ofm_offset_c","ifm_strides_n","ifm_strides_h","ifm_strides_w","ifm_strides_c","ifm2_strides_n","ifm2_strides_h","ifm2_strides_w","ifm2_strides_c","ofm_strides_n","ofm_strides_h","ofm_strides_w","ofm_strides_c","ifm_stripe_n","ifm_stripe_h","ifm_stripe_w","ifm_stripe_c","ifm2_stripe_n","ifm2_stripe_h","ifm2_stripe_w","ifm2_stripe_c","ofm_stripe_n","ofm_stripe_h","ofm_stripe_w","ofm_stripe_c","ifm_memory","ifm2_memory","ofm_memory","ifm_format","ifm2_format","ofm_format","ifm_dtype","ifm2_dtype","ofm_dtype","ifm_pre_buffering","ifm2_pre_buffering","ifm_buffering","ifm2_buffering","transpose_type","reverse_type","time_index","cascade","weight_format","weight_dtype","weight_total_bytes","weight_max_range_bytes","weight_sub_streams","weight_distinct","weight_zero","scales_dtype","scales_total_bytes","scales_max_range_bytes","ofm_depth_slices","weight_pre_buffer","weight_buffering","weight_transfer_cycles","est_op_cycles_without_buffering","est_op_cycles_with_buffering","est_ifm_read_cycles","est_weight_read_cycles","kernel_depth_multiplier","kernel_padding_T","kernel_padding_B","kernel_padding_L","kernel_padding_R","kernel_padding_N","kernel_padding_F","kernel_size_x","kernel_size_y","kernel_size_z","kernel_dilation_x","kernel_dilation_y","kernel_dilation_z","kernel_stride_x","kernel_stride_y","kernel_stride_z","Sram_read_efficiency","Sram_write_efficiency","SramLut_ac","SramLut_read","SramLut_write","SramFeatureMap_ac","SramFeatureMap_read","SramFeatureMap_write","SramWeights_ac","SramWeights_read","SramWeights_write","SramScales_ac","SramScales_read","SramScales_write","lutram_read_efficiency","lutram_write_efficiency","lutramLut_ac","lutramLut_read","lutramLut_write","lutramFeatureMap_ac","lutramFeatureMap_read","lutramFeatureMap_write","lutramWeights_ac","lutramWeights_read","lutramWeights_write","lutramScales_ac","lutramScales_read","lutramScales_write","Dram_read_efficiency","Dram_write_efficiency","DramLut_ac","DramLut_read","DramLut_write","DramFeatureMap_ac","DramFeatureMap_read","DramFeatureMap_write","DramWeights_ac","DramWeights_read","DramWeights_write","DramScales_ac","DramScales_read","DramScales_write"
25,1,7,8,41,0,0,0,0,1,7,8,41,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,7,8,41,0,0,0,0,1,7,8,41,"Dram","","Sram","NHWC","","NHCWB16","Int8","","Int8",0,"","None","","None","None",0,0,"Default","UInt8",112,592,1,19,439,"","","","0|41","","","",2459,2459,1200,680,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"1.000000","1.000000","","","",131,0,2688,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","0.557099","1.000000","","","",1401,4592,0,34,112,0,1171,480,0
30,1,7,8,41,0,0,0,0,1,6,5,41,0,0,0,0,0,0,0,0,1,4,4,41,0,0,0,0,0,0,0,0,0,1,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,7,8,41,0,0,0,0,1,4,4,41,"Sram","","Sram","NHCWB16","","NHCWB16","Int8","","Int8",0,"","None","","None","None",2,0,"Default","UInt8",112,592,1,29,439,"","","","0|41",1,"Single",722,1406,1406,1217,60,1,0,0,0,0,0,0,1,1,0,1,1,0,2,2,0,"1.000000","1.000000","","","",114,2352,768,5,112,592,0,480,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","",0,0,0,0,592,0,1171,0,0
34,1,6,1,41,0,0,0,0,1,6,5,41,0,0,0,0,0,0,0,0,1,6,1,41,0,0,0,0,0,0,0,0,0,0,4,0,1,1,1,1,0,0,0,0,1,1,1,1,1,6,1,41,0,0,0,0,1,6,1,41,"Dram","","Sram","NHWC","","NHCWB16","Int8","","Int8",0,"","None","","None","None",4,0,"","","","","","","","","","","0|41","","","",1244,1244,600,0,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"1.000000","0.500000","","","",28,0,576,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","0.375286","1.000000","","","",266,874,0,0,0,0,0,0,0
36,1,1,5,41,0,0,0,0,1,6,5,41,0,0,0,0,0,0,0,0,1,1,5,41,0,0,0,0,0,0,0,0,0,5,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,1,5,41,0,0,0,0,1,1,5,41,"Dram","","Sram","NHWC","","NHCWB16","Int8","","Int8",0,"","None","","None","None",6,0,"","","","","","","","","","","0|41","","","",1060,1060,600,0,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"1.000000","1.000000","","","",11,0,240,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","0.375286","1.000000","","","",266,874,0,0,0,0,0,0,0
37,1,1,5,41,0,0,0,0,1,6,5,41,0,0,0,0,0,0,0,0,1,1,5,41,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,1,5,41,0,0,0,0,1,1,5,41,"Dram","","Sram","NHWC","","NHCWB16","Int8","","Int8",0,"","None","","None","None",8,0,"","","","","","","","","","","0|41","","","",1060,1060,600,0,1,0,0,0,0,0,0,1,1,0,1,1,0,1,1,0,"1.000000","1.000000","","","",11,0,240,0,0,0,0,0,0,"1.000000","1.000000","","","","","","","","","","","","","0.375286","1.000000","","","",266,874,0,0,0,0,0,0,0
38,1,6,5,41,0,0,0,0,1,6,5,41,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,6,5,41,0,0,0,0,1,6,5,41,"Sram","","Dram","NHCWB16","","NHWC","Int8","","Int8",0,"","None","","None","None",10,0,"Default","UInt8",1232,1248,1,63,418,"","","","0|32|41",1,"Double",1137,2687,2687,1378,146,1,2,2,2,2,0,0,5,5,0,1,1,0,1,1,0,"1.000000","1.000000","","","",70,1440,0,60,1232,1712,0,480,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","0.125000","","","",938,0,9840,0,1712,0,1171,0,0
]]>
</table>
<table name="perf">
<![CDATA[
"id","source_id","optimised_id","operator","name","staging_usage","op_cycles","npu_cycles","mac_count","Sram_ac","lutram_ac","Dram_ac"
25,1,13,"DepthwiseConv2D","<unnamed>",2688,2121,2121,2296,131,0,1401
30,2,12,"DepthwiseConv2D","<unnamed>",4720,1171,502,656,114,0,1171
34,3,14,"MemoryCopy","<unnamed>",1440,1047,1047,246,28,0,266
36,3,15,"MemoryCopy","<unnamed>",1440,970,970,205,11,0,266
37,3,16,"MemoryCopy","<unnamed>",1440,970,970,205,11,0,266
38,4,11,"DepthwiseConv2D","<unnamed>",3152,3107,3107,30750,83,0,1171
]]>
</table>
<table name="perf_debug_main">
<![CDATA[
"id","mac_cycles","ao_cycles","cmd_cycles","traversal","ifm_block_n","ifm_block_h","ifm_block_w","ifm_block_c","ofm_block_n","ofm_block_h","ofm_block_w","ofm_block_c","ofm_ublock_n","ofm_ublock_h","ofm_ublock_w","ofm_ublock_c"
25,1136,910,284,"Depthwise",1,7,8,64,1,7,8,48,1,1,2,16
30,356,356,89,"Depthwise",1,7,7,64,1,4,4,48,1,1,2,16
34,329,253,181,"DepthFirst",1,4,2,48,1,4,2,48,1,1,2,16
36,185,157,159,"DepthFirst",1,1,4,48,1,1,4,48,1,1,2,16
37,185,157,159,"DepthFirst",1,1,4,48,1,1,4,48,1,1,2,16
38,1820,1820,455,"Depthwise",1,10,10,64,1,6,6,48,1,1,2,16
]]>
</table>
<table name="perf_debug_conn">
<![CDATA[
"id","input_op_id","input_index"
25,"-1",0
30,25,0
34,20,0
36,20,0
37,20,0
38,30,0
38,34,0
38,36,0
38,37,0
"-2",38,0
]]>
</table>
<table name="tensors">
<![CDATA[
"id","data_type","memory","usage","start_time","end_time","start_address","end_address","size","format","name"
0,"Int8","Dram","OpLocal",0,1,"0x0","0x900","0x900","NHWC","<unnamed>"
13,"Int8","Dram","OpLocal",10,13,"0x0","0x4d0","0x4d0","NHWC","<unnamed>"
3,"Int8","Sram","OpLocal",0,3,"0x5a0","0x1020","0xa80","NHCWB16","<unnamed>"
61,"UInt8","Sram","OpBuffering",1,3,"0x1020","0x1270","0x250","Unknown","WB_single_592_op1"
8,"Int8","Sram","OpLocal",2,11,"0x0","0x5a0","0x5a0","NHCWB16","<unnamed>"
63,"UInt8","Sram","OpBuffering",9,10,"0x5a0","0xa80","0x4e0","Unknown","WB_double_1248_op5"
65,"UInt8","Sram","OpBuffering",10,11,"0xa80","0xc50","0x1d0","Unknown","WB_double2_464_op5"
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
292,1,13,25
476,1,12,30
588,1,14,34
648,1,15,36
660,1,16,37
876,1,11,38
972,1,11,38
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
25,15
30,15
38,180
]]>
</table>
<table name="optimised">
<![CDATA[
"id","source_id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d"
1,5,"Reshape",1,1,6,5,41
2,4,"DepthwiseConv2D",5,5,5,6,41
3,3,"Pad",1,1,5,6,41
4,2,"DepthwiseConv2D",1,1,4,4,41
5,1,"DepthwiseConv2D",1,1,8,7,41
6,3,"MemoryCopy",1,1,5,6,41
7,3,"MemoryCopy",1,1,5,6,41
8,3,"MemoryCopy",1,1,5,6,41
9,3,"MemoryCopy",1,1,5,6,41
10,1,"DepthwiseConv2D",1,1,8,7,41
11,4,"DepthwiseConv2D",5,5,6,5,41
12,2,"DepthwiseConv2D",1,1,5,6,41
13,1,"DepthwiseConv2D",1,1,8,7,41
14,3,"MemoryCopy",1,1,5,6,41
15,3,"MemoryCopy",1,1,5,6,41
16,3,"MemoryCopy",1,1,5,6,41
]]>
</table>
<table name="source">
<![CDATA[
"id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d","ext_key"
1,"DepthwiseConv2D",1,1,8,7,41,0
2,"DepthwiseConv2D",1,1,4,4,41,1
3,"Pad",1,1,5,6,41,2
4,"DepthwiseConv2D",1,1,5,6,41,3
5,"Reshape",1,1,6,5,41,4
]]>
</table>
</debug>
